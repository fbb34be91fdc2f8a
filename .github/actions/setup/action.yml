name: Set up perfcore
description: Install perfcore, put it on the path, and restore the environments of the default releases.
inputs:
  install:
    description: False before an action that installs perfcore by itself.
    default: "true"
outputs:
  cache-key:
    description: The key under which to save the environments. It is empty if they have been restored from that key.
    value: ${{ steps.cache.outputs.cache-hit != 'true' && steps.cache.outputs.cache-primary-key || '' }}
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      id: python
      with:
        python-version: "3.11"
    - if: ${{ inputs.install == 'true' }}
      run: |
        make setup
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      shell: bash
    # Environments link to the interpreter, so its exact version is in the key.
    # Compiled code is left out: it is built for one processor.
    # Only site.yml saves them, on the default branch, whose cache every job and pull request can read.
    - uses: actions/cache/restore@v6
      id: cache
      with:
        path: |
          ~/.cache/perfcore/environments
          ~/.cache/perfcore/pythons
        key: perfcore-${{ steps.python.outputs.python-version }}-${{ hashFiles('perfcore/releases/locks/*') }}
        restore-keys: perfcore-${{ steps.python.outputs.python-version }}-
