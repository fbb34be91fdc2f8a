"""Where code is measured: interpreters, lock files, the installer, users' projects and the store."""
