"""Benchmarks of perfcore itself, and the commands that its workflows run."""
