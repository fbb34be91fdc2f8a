"""A folder that is put first on a shell command's PYTHONPATH, so that Python runs its `sitecustomize`."""
