name: perfcore issues
description: Open one issue for each commit that made something slower, once.
inputs:
  report:
    description: A file with the output of `perfcore run --json`.
    required: true
  script:
    description: What was measured, for the command that repeats a step. Empty for the built-in cases.
    default: asv.conf.json
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      id: python
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install perfcore
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # In a container job, that Python does not find its own library.
        "$PYTHON" -c '' 2>/dev/null || export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        echo "libraries=${LD_LIBRARY_PATH:-}" >> "$GITHUB_OUTPUT"
        "$PYTHON" -m venv "$RUNNER_TEMP/perfcore"
        "$RUNNER_TEMP/perfcore/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."
    - name: Open issues
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        GITHUB_TOKEN: ${{ github.token }}
        REPORT: ${{ inputs.report }}
        SCRIPT: ${{ inputs.script }}
      run: |
        "$RUNNER_TEMP/perfcore/bin/python" -P -m perfcore.github issues
