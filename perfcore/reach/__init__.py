"""Finds the code that differs between two copies of a project, and instruments it to detect when it runs.

`files` compares the folders. `parts` divides a module into function bodies and import-time statements.
`affected` finds the code that mentions a changed name. `marks` produces the instrumented code, and the lists
of files that `worker/reach.py` watches while a case runs.
"""
