"""The programs to paste. ruff is the oracle for their names, and the frameworks themselves run some."""

import ast
import re
import subprocess
import sys

import pytest

from perfcore.releases.catalogue import catalogue
from perfcore.results.glossary import meaning_of
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.site.programs import newest_release_for, program_for
from perfcore.workloads import cases
from perfcore.workloads.needs import Program

OLDEST = [catalogue()["tensorflow-1.13"]]


def packages_imported_by(text):
    nodes = ast.walk(ast.parse(text))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", None) or each.name for node in imports for each in node.names}
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def printed_milliseconds(python, program, folder):
    (folder / program.file).write_text(program.text)
    printed = subprocess.check_output([python, "-I", program.file], cwd=folder, text=True)
    return float(re.search(r"(\S+) ms a call\n$", printed)[1])


def test_every_mode_is_described():
    assert all(
        meaning_of(each.workload, each.mode.name) for each in cases().values() if not each.operation.file
    )


def test_every_program_defines_all_that_it_uses_and_imports_only_its_framework(tmp_path):
    for number, case in enumerate(cases().values()):
        program = program_for(case, OLDEST if case.mode.framework == "tensorflow" else [])
        if not program.whole:
            needs_a_compiler = any(isinstance(need, Program) for need in case.mode.needs)
            assert needs_a_compiler or case.name.startswith("startup.first_operation")
            continue
        assert packages_imported_by(program.text) <= {case.mode.framework, "numpy", "sionna"}, case.name
        (tmp_path / f"program_{number}.py").write_text(program.text)
    options = ["--isolated", "--no-cache", "--select=F,E9", "--ignore=F841", "--target-version=py37"]
    checked = subprocess.run([sys.executable, "-m", "ruff", "check", *options, tmp_path], capture_output=True)
    assert checked.stdout.decode() == "All checks passed!\n"


def test_a_program_has_the_timed_code_and_no_check():
    text = program_for(cases()["kalman.filter/tf_eager/small"], []).text
    assert "for observed in y:" in text
    assert "require_close" not in text
    assert "def xla(" not in text


def test_a_command_pins_the_release_and_the_day():
    program = program_for(cases()["keras.call/jax_keras/small"], [])
    assert program.command(catalogue()["jax-0.4.26"]) == (
        "uv run --no-project --python 3.11 --exclude-newer 2024-04-10 "
        "--with jax==0.4.26,numpy,jaxlib==0.4.26,keras,packaging keras_call_jax_keras.py"
    )


def test_a_mode_that_was_removed_runs_on_the_last_release_that_has_it():
    assert newest_release_for(cases()["kalman.filter/torch_script/small"]).name == "torch-2.15"


def test_a_program_runs_without_perfcore(tmp_path):
    program = program_for(cases()["kalman.filter/numpy/small"], [])
    assert printed_milliseconds(sys.executable, program, tmp_path) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "name"),
    [
        ("tensorflow-1.15", "lac.cycle/tf_eager/small"),
        ("torch-2.13", "kalman.filter/torch_script/small"),
        ("jax-0.12", "models.gpt_training/jax_jit/small"),
    ],
)
def test_a_frameworks_program_runs_on_its_release(tmp_path, release, name):
    (side,) = resolve([side_named(release)])
    program = program_for(cases()[name], [side.spec.environment.release])
    with SideBatch() as batch:
        assert printed_milliseconds(batch.prepared(side).environment.python, program, tmp_path) > 0
