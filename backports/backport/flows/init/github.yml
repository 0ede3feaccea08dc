# Every morning: prove the most pressing upstream fixes, and open their pull requests.
# Upstream's tests run in the first job, which has no right to write.
name: backport

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

concurrency: backport

permissions: {}

env:
  BACKPORT_SOURCE: @SOURCE@

jobs:
  prepare:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      issues: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --quiet uv "$BACKPORT_SOURCE"
      - run: backport bot --env --prepare "$RUNNER_TEMP/prepared.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GIT_AUTHOR_NAME: github-actions[bot]
          GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
      - uses: actions/upload-artifact@v6
        with:
          name: prepared
          path: ${{ runner.temp }}/prepared.json
          retention-days: 1

  publish:
    needs: prepare
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --quiet "$BACKPORT_SOURCE"
      - uses: actions/download-artifact@v7
        with:
          name: prepared
          path: ${{ runner.temp }}/prepared
      - run: backport bot --publish "$RUNNER_TEMP/prepared/prepared.json"
        env:
          # The job's own token does not start the fork's CI. An app's or a person's token in this secret does.
          GITHUB_TOKEN: ${{ secrets.BACKPORT_TOKEN || github.token }}
