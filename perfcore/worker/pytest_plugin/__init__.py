"""The plugin through which a worker drives pytest 7 or later.

Only the loader of pytest suites, `forms.pytest_suite`, imports it. Its modules are:

- `configuring` starts pytest without the features that would distort a timing.
- `collecting` lists the tests.
- `running` runs one test and measures it.
- `benchmarks` replaces pytest-benchmark and pytest-codspeed.
"""
