"""Sides, from the terms that the user wrote to a prepared environment, and axes of sides."""
