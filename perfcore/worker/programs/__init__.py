"""Support for whole programs: analyzing their source, running them, and timing them from the inside.

A stretch is a section of code that the program times itself, for example between two `time.time()` calls.

The host also uses the modules that analyze source, so that host and worker give a program's cases the same
names.
"""
