"""Which changes can reach a case."""

import pytest

from perfcore.analyses.history.changes import can_differ

FILES = dict.fromkeys(
    [
        *(
            "src/lib/__init__.py",
            "src/lib/used.py",
            "src/lib/unused.py",
            "src/lib/random.py",
            "src/lib/help.md",
        ),
        *(
            "src/lib/docs/page.rst",
            "src/lib/fast.pyx",
            "src/other/__init__.py",
            "setup.py",
            "uv.lock",
            "README.md",
        ),
        *(
            "docs/conf.py",
            "docs/guide.rst",
            "tests/test_lib.py",
            "tests/data.csv",
            "requirements.txt",
            "LICENSE",
        ),
    ],
    "old",
)


@pytest.mark.parametrize(
    ("path", "differs"),
    [
        *((path, False) for path in ("README.md", "LICENSE", "docs/guide.rst", "docs/conf.py", "NEWS.md")),
        *(
            (f"src/lib/{name}", True)
            for name in ("used.py", "new.py", "help.md", "docs/page.rst", "fast.pyx")
        ),
        *((path, True) for path in ("setup.py", "uv.lock", "tests/test_lib.py", "docs/generate.py")),
    ],
)
def test_only_a_document_outside_the_packages_is_passed_over_unseen(path, differs):
    new = FILES | {path: "new"}
    assert can_differ(FILES, new) == differs
    assert can_differ(new, FILES) == differs
