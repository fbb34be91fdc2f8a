"""Where cases come from: perfcore's own workloads, or the user's script in one of its forms.

`subject.Subject` is the interface. To add a script form, add a module here with a subclass of
`scripts.Script`, and a module of the same name in `perfcore/worker/forms/`. Follow `setup.py` in both.
"""
