"""Sides, and axes of sides.

`terms` reads what the user wrote into a `SideSpec`. `resolving` locks that into a `ResolvedSide`, and
`prepared` installs that as a `PreparedSide`. `batches` keeps several prepared while they are measured.
"""
