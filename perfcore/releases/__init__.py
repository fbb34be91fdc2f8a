"""The catalogue of framework releases, their lock files, and queries to package indexes."""
