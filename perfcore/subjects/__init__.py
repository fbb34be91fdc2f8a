"""The sources of cases: perfcore's own workloads, and each kind of script that a user can supply.

`subject.Subject` is their interface. To support a new kind of script, add a module here with a subclass of
`scripts.Script`, and a module of the same name in `perfcore/worker/forms/`. The module `setup.py` in each of
the two packages is an example to copy.
"""
