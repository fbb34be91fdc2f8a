"""Versions, Pythons and commits as ordered sides, along which steps are searched for."""
