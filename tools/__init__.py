"""Benchmarks of perfcore itself: `python -m tools.targets` and `python -m tools.accuracy`."""
