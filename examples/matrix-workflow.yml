# Copy this to .github/workflows/, and keep this project at .backport-toolkit, as a submodule.
# It runs a job for each fork and device in matrix.yaml, and merges their results.
name: backport matrix

on:
  pull_request:
  schedule:
    - cron: "0 3 * * *"

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - id: plan
        uses: ./.backport-toolkit
        with:
          step: jobs

  prove:
    name: ${{ matrix.fork }} on ${{ matrix.device }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: ./.backport-toolkit
        with:
          shard: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.fork }}-${{ matrix.device }}
          path: backport-results/matrix.json

  report:
    needs: prove
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - uses: ./.backport-toolkit
        with:
          step: merge
          file: shards
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: matrix
          path: backport-results
