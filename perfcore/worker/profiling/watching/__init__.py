"""Watchers that run in every interpreter of a case. Each module defines `start(write, arguments, clock)`.

They start before the measured code, in processes that have not loaded perfcore, so they import almost
nothing.
"""
