"""A cache of timings, stored as pairs with one measurement from each side of a comparison.

Commands add their pairs to the cache, so that an interrupted command can resume.
"""
