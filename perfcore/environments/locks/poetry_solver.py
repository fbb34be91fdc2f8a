"""A script that writes a Poetry project's lock file in Poetry's newest format.

It runs in Poetry's own environment, as `poetry_solver.py PROJECT OUTPUT`. If the project
already has a lock file, only the versions in it may be chosen, as in `poetry install`.
Otherwise versions come from the project's package indexes.
"""

import sys
from importlib import import_module
from pathlib import Path


def main(folder: Path, output: Path) -> None:
    project = import_module("poetry.factory").Factory().create_poetry(folder, disable_plugins=True)
    pool = project.pool
    locked = []
    if project.locker.is_locked():
        locked = project.locker.locked_repository().packages
        pool = pool.from_packages(locked, project.config)
    silent = import_module("cleo.io.null_io").NullIO()
    solver = import_module("poetry.puzzle.solver").Solver(project.package, pool, [], locked, silent)
    # An existing lock already has the metadata of its folders, archives and git repositories.
    solver.provider.load_deferred(not locked)
    solved = solver.solve(use_latest=[]).get_solved_packages()
    project.locker.__class__(output, project.pyproject.data).set_lock_data(project.package, solved)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except Exception as error:
        sys.exit(str(error))
