"""Guessing which commits to measure first, from the files that they change and their subject lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from perfcore.environments.commit_log import FileChange
from perfcore.stats.ancestry import Commit, CommitLine
from perfcore.stats.commit_search import Hints
from perfcore.stats.search import Span

_NOT_CODE = re.compile(
    r"(docs?|\.github|\.circleci)/.*|.*\.(md|rst|png|svg)|\.git(ignore|lab-ci\.yml)|\.pre-commit-config\.yaml"
    r"|(README|LICEN[CS]E|CHANGE(S|LOG)|NEWS|NOTES|AUTHORS)(\.txt)?",
    re.IGNORECASE,
)
_REVERT_WORDS = re.compile(r"\b(revert|undo|back(ed)? ?out|roll ?back|regression|slow)", re.IGNORECASE)


def hints_for(line: CommitLine, changes: Mapping[str, Sequence[FileChange]], folder: str) -> Hints:
    """Return which commits in `line` change no code, and which seem to revert other commits.

    Only files under `folder` count as code. `folder` is relative to the repository's root, and ends
    with a slash or is empty.
    """

    def is_code(path: str) -> bool:
        return path.startswith(folder) and not _NOT_CODE.fullmatch(path.removeprefix(folder))

    code = {each: [file for file in changes[each.hash] if is_code(file.path)] for each in line[1:]}
    announced_reverts = [
        (old, new) for old, new in pairwise(line) if code[new] and _REVERT_WORDS.search(new.subject)
    ]
    return Hints(
        empty={each for each in code if not changes[each.hash]},
        unlikely={each for each in code if not code[each]},
        reverts=[*announced_reverts, *_restored(code)],
    )


def _restored(code: Mapping[Commit, Sequence[FileChange]]) -> Iterator[Span[Commit]]:
    """Yield pairs of a commit that changed a file and a later commit that restored the file's contents."""
    replaced_by: dict[tuple[str, str], Commit] = {}
    for commit, files in code.items():
        for file in files:
            if made := replaced_by.get((file.path, file.after)):
                yield made, commit
            replaced_by[file.path, file.before] = commit
