"""A cache of measured pairs. Every command adds to it, and can resume from it."""
