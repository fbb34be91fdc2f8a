"""The environments in which code is measured: interpreters, lock files, installing and caching."""
