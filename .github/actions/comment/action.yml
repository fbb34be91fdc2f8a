name: perfcore comment
description: >-
  Post what the action `compare` found as one comment on the pull request, also for a fork.
  For a workflow_run workflow, or a later job, that runs none of the pull request's code.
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
    - name: Comment
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        GITHUB_TOKEN: ${{ github.token }}
        RUN: ${{ github.event.workflow_run.id || github.run_id }}
      run: |
        "$RUNNER_TEMP/perfcore/bin/python" -P -m perfcore.github comment
