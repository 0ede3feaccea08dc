name: backport matrix
description: Prove every patch set on every fork, whole or in shards.

inputs:
  step:
    description: "`run` proves the cells, `jobs` lists the shards, and `merge` joins their results."
    default: run
  file:
    description: The matrix file. For `merge`, the folder with the shards' JSON files.
    default: matrix.yaml
  shard:
    description: For `run`, the part to prove, as I/N.
    default: ""
  output:
    description: The folder that gets matrix.json and junit.xml.
    default: backport-results
  python-version:
    description: The Python that backport is installed into.
    default: "3.12"

outputs:
  jobs:
    description: For `jobs`, the value of `strategy.matrix`.
    value: ${{ steps.matrix.outputs.jobs }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - if: inputs.step == 'run'
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/backport-cache
        key: backport-${{ runner.os }}-${{ inputs.shard }}-${{ github.run_id }}
        restore-keys: backport-${{ runner.os }}-${{ inputs.shard }}-

    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRA: ${{ inputs.step == 'run' && '[verify]' || '' }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/backport"
        "$RUNNER_TEMP/backport/bin/pip" install --quiet "$GITHUB_ACTION_PATH$EXTRA"

    - id: matrix
      shell: bash
      env:
        BACKPORT_CACHE: ${{ runner.temp }}/backport-cache
        STEP: ${{ inputs.step }}
        FILE: ${{ inputs.file }}
        SHARD: ${{ inputs.shard }}
        OUTPUT: ${{ inputs.output }}
      run: |
        matrix=("$RUNNER_TEMP/backport/bin/backport" matrix)
        reports=(--output "$OUTPUT/matrix.json" --junit "$OUTPUT/junit.xml")
        case "$STEP" in
          run) "${matrix[@]}" "${reports[@]}" ${SHARD:+--shard "$SHARD"} -- "$FILE" ;;
          merge) "${matrix[@]}" "${reports[@]}" --merge -- "$FILE" ;;
          jobs)
            jobs=$("${matrix[@]}" --print-jobs -- "$FILE")
            echo "jobs=$jobs" >>"$GITHUB_OUTPUT"
            ;;
          *) echo "step must be run, jobs or merge" >&2; exit 2 ;;
        esac
