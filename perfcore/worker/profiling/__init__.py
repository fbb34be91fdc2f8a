"""Profilers that run inside the process of the case being profiled."""
