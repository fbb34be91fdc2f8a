"""The plugin through which a worker drives pytest 7 or later. Only the `pytest_suite` form imports it.

- `configuring` starts pytest without the features that would distort a timing.
- `collecting` lists the tests.
- `running` runs one test and measures it.
- `benchmarks` replaces pytest-benchmark and pytest-codspeed.
"""
