"""From a side's text to its environment.

`terms` reads what the user wrote into a `SideSpec`. `resolving` takes that through `requests` and `locking`
to a `ResolvedSide`, and `prepared` installs that. `batches` keeps several prepared for measuring.
"""
