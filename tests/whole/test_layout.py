"""The rules of the layout that import-linter cannot hold."""

import ast
import re
from collections import Counter

from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.metrics import METRICS_BY_NAME
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.subjects.scripts import script_forms
from perfcore.workloads.process import limits
from tests.conftest import ROOT


def modules_in(folder):
    return {path.stem for path in (ROOT / folder).glob("*.py")} - {"__init__"}


def test_no_module_lies_loose_in_the_package():
    assert modules_in("perfcore") == {"__main__"}


def test_no_two_classes_share_a_name():
    files = [path for folder in ("perfcore", "tools") for path in (ROOT / folder).rglob("*.py")]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_each_form_metric_and_framework_of_the_host_has_its_module_in_the_worker():
    assert {form(ROOT).spec.form for form in script_forms()} | {"builtin"} == modules_in(
        "perfcore/worker/forms"
    )
    assert set(METRICS_BY_NAME) == modules_in("perfcore/worker/metrics")
    assert set(FRAMEWORKS) == modules_in("perfcore/worker/frameworks")


def test_the_host_limits_a_worker_as_the_workloads_limit_themselves_under_stock_asv():
    with prepare(*resolve([side_named("current")])) as prepared:
        assert limits(1, "cpu").items() <= prepared.launcher.variables.items()


def test_the_architecture_page_names_every_package_and_only_files_that_exist():
    text = (ROOT / "ARCHITECTURE.md").read_text()
    named = set(re.findall(r"`(\w+/[\w/]*(?:\.py)?)[`:]", text))
    assert {f"{path.parent.name}/" for path in ROOT.glob("perfcore/*/__init__.py")} <= named
    assert [
        name for name in named if not any((base / name).exists() for base in (ROOT, ROOT / "perfcore"))
    ] == []
