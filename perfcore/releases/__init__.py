"""The catalogue of releases, its locks, the frameworks, and what package indexes offer."""
