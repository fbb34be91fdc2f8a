"""The catalogue and its locks, interpreters, and the store of environments."""
