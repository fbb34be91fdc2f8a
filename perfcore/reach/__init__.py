"""What differs between two copies of a project, and where to put marks that show whether a case uses it.

`files` compares the folders. `parts` divides a module into functions and statements, and `affected` follows a
changed name to the code that mentions it. `marks` writes what a worker needs, and `worker/reach.py` watches.
"""
