"""Running each commit's own version of a program, such as train.py, if the two versions differ."""

from dataclasses import replace

from perfcore.environments.git import edited_since
from perfcore.environments.projects import plain_copy
from perfcore.sides.side import SideSpec
from perfcore.subjects.scripts import Script, script_named
from perfcore.timing.warnings import is_benchmark_file


def with_own_programs(old: SideSpec, new: SideSpec) -> list[SideSpec]:
    """Give each side its own commit's version of the script, if that script is the code under test.

    Normally both sides run the script from the working tree, so that the benchmark is the same. But
    a whole program such as train.py is itself the code being measured. The sides are returned
    unchanged if the script is not a whole program, is named like a benchmark, or has not changed.
    """
    program = old.subject
    if not (
        isinstance(program, Script)
        and program.is_whole_program
        and program == new.subject
        and old.project
        and new.project
        and old.project.folder == new.project.folder
        and program.path.is_file()
        and program.path.is_relative_to(old.project.folder)
        and not is_benchmark_file(program.path, program.path, program.form)
    ):
        return [old, new]
    old_edits = _edits(old, program)
    new_edits = _edits(new, program)
    path = str(program.path)
    is_missing = "" in (old_edits.get(path), new_edits.get(path))
    if old_edits == new_edits or is_missing:
        return [old, new]
    return [_with_copy(side, program) for side in (old, new)]


def _edits(side: SideSpec, program: Script) -> dict[str, str]:
    """Return the program's files that have been edited since the side's commit.

    Each path maps to the hash of its contents in that commit, or to "" if the file is new.
    """
    assert side.project
    if not side.project.commit:
        return {}
    # Modules at the top of the project are imported from the side's copy anyway, unlike those in a subfolder.
    files = [program.path] if program.path.parent == side.project.folder else program.files()
    edited = edited_since(side.project.folder, side.project.commit)
    return {str(file): edited[str(file)] for file in files if str(file) in edited}


def _with_copy(side: SideSpec, program: Script) -> SideSpec:
    assert side.project
    if not side.project.commit:
        return side
    copy = plain_copy(side.project.files) / program.path.relative_to(side.project.folder)
    word = f"{copy}:__main__" if copy.suffix == ".py" else str(copy)
    script = script_named(word, program.arguments)
    return replace(side, subject=replace(script, stdin=program.stdin))
