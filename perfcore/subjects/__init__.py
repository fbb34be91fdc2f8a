"""Where cases come from: perfcore's own workloads, or the user's script in one of its forms.

`subject.Subject` is the interface. To add a script form, add a module here with a subclass of
`scripts.Script`, which is found by itself, and a module of the same name in `perfcore/worker/forms/`.
`function.py` is the shortest example of both.
"""
