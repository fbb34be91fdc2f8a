"""Finds what differs between two copies of a project, and instruments it to show whether a case uses it.

`files` compares the folders. `parts` divides a module into functions and statements. `affected` follows a
changed name to the code that mentions it. `marks` produces the instrumented code and the lists of files that
`worker/reach.py` watches at run time.
"""
