"""Monitors ("watchers") that record what happens in every Python process of a case, such as stack samples.

Each watcher module defines `start(write, arguments, clock)`. Watchers start before the measured code, in
processes that have not loaded perfcore, so they import almost nothing.
"""
