"""Private files: every run starts from the user's folders as they are, and what it writes is thrown away.

`private_files` is the entry point. It uses an `overlay` where the system allows one, and a `mirror`
elsewhere.
"""
