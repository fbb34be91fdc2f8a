from pathlib import Path

from ._harness import Cases

# The case files are listed from the working tree, so the list does not depend on the commit measured.
_FILES = sorted((Path(__file__).parents[1] / "perfcore/workloads/reported").glob("[!_]*_*.py"))


class Reported(Cases):
    """Slowdowns that users have reported, each reproduced in a few lines."""

    version = "1"
    params = [f"reported.{file.stem}/{file.stem.partition('_')[0]}_reported/small" for file in _FILES]
