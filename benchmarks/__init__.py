"""The asv benchmarks for perfcore's cases.

These classes come from the working tree. The `perfcore` package that they call comes from the commit being
measured.
"""
