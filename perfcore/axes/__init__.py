"""Axes: the ordered versions, Pythons or commits along which perfcore searches for changes in speed."""
