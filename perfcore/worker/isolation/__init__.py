"""File isolation: every run starts from the user's folders as they are, and its writes are discarded.

`private_files` is the entry point. It uses an `overlay` mount where the system allows that, and falls back to
a `mirror` copy.
"""
