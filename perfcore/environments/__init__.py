"""The environments in which code is measured: interpreters, locks, installs, projects and the store."""
