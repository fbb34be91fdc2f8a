"""Turning the text of a side into an installed environment.

`terms` parses the user's text into a `SideSpec`. `resolving` chooses every version, with the help of
`requests` and `locking`, and returns a `ResolvedSide`. `prepared` installs a resolved side. `batches` keeps
several sides installed while they are measured.
"""
