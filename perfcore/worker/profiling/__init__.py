"""Profiles of a step, taken from inside its process."""
