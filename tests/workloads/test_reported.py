"""The files of reported slowdowns. Their answers are checked with those of the other workloads."""

import ast
import re
import sys
from collections import Counter

import pytest
from packaging.version import Version

from perfcore.workloads import cases
from perfcore.workloads.declaration import FRAMEWORK_OF_PREFIX
from perfcore.workloads.reported import header_of
from tests.conftest import ROOT, run_command

FOLDER = ROOT / "perfcore/workloads/reported"
FILES = sorted(path for path in FOLDER.glob("*.py") if path.stem not in ("__init__", "task"))
REQUIRED = {"Title", "Report", "Package", "Fast", "Slow"}
OPTIONAL = {"Since", "Threads", "Cause", "Remedy"}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_file_has_its_name_header_and_functions(file):
    named = re.fullmatch(rf"({'|'.join(FRAMEWORK_OF_PREFIX)})_[a-z0-9_]+", file.stem)
    assert named, "The name starts with tf_, torch_ or jax_, and is in lower case."
    header = header_of(file)
    framework = FRAMEWORK_OF_PREFIX[named[1]]
    assert REQUIRED <= header.keys() <= REQUIRED | OPTIONAL, (
        "perfcore/workloads/reported/README.md has the header."
    )
    assert re.fullmatch(r"https://\S+", header["Report"])
    assert header["Package"] == framework
    assert header.get("Threads", "all") == "all"
    assert Version(header.get("Since", "0")) <= Version(header["Fast"]) < Version(header["Slow"])

    nodes = list(ast.walk(ast.parse(file.read_bytes(), feature_version=(3, 7))))
    assert {"setup", "expected"} <= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    imported = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    imported += [node.module or "." for node in nodes if isinstance(node, ast.ImportFrom)]
    others = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"numpy", framework}
    assert not others, "It imports only the standard library, NumPy and its framework."


def test_each_framework_has_reports_and_no_report_is_there_twice():
    headers = list(map(header_of, FILES))
    counts = Counter(header["Package"] for header in headers)
    assert all(counts[framework] >= 4 for framework in FRAMEWORK_OF_PREFIX.values())
    assert len({header["Report"] for header in headers}) == len(FILES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_header_is_read_with_its_continued_lines(tmp_path, encoding):
    text = '"""\nA título.\n\nfast:  1.0 \nCause: One:\n    two.\n\nSlow: 2.0\n"""\nSince: int = 3\n'
    (tmp_path / "a.py").write_text(text, encoding, newline="\r\n")
    expected = {"Title": "A título.", "Fast": "1.0", "Cause": "One: two.", "Slow": "2.0"}
    assert header_of(tmp_path / "a.py") == expected


def test_a_release_before_the_first_that_runs_it_is_skipped():
    case = cases()["reported.tf_augment_images/tf_reported/small"]
    reasons = [case.why_skipped({"tensorflow": version}) for version in ("2.2.3", "2.3.0")]
    assert reasons == ["needs tensorflow>=2.3", None]


def test_the_manuals_file_becomes_a_case_for_perfcore_and_for_asv_and_its_answer_is_checked(clone, installed):
    manual = (ROOT / "perfcore/workloads/reported/README.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    folder = clone.folder / FOLDER.relative_to(ROOT)
    name = "reported.torch_new/torch_reported/small"
    (folder / "torch_new.py").write_text(example)
    (folder / "torch_wrong.py").write_text(f"{example}\nright = expected\ndef expected(): return right() + 1")
    done = clone.perfcore("check", "-r", installed("torch-2.13")[0], "-b", "torch_new|torch_wrong", "--json")
    assert [(case["status"], (case["reason"] or "")[:12]) for case in done.json["cases"]] == [
        ("ok", ""),
        ("failed", "wrong answer"),
    ]
    listing = [sys.executable, "-c", "from benchmarks.reported import Reported; print(Reported.params)"]
    assert name in run_command(listing, clone.folder, {}).out
