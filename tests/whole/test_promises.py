"""What programs and stored files may rely on. The samples come from real runs, and are never edited."""

import inspect
import json
import shutil
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import perfcore as api
from perfcore.cli import app
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store
from perfcore.results.asv_files import read_run
from perfcore.results.surveys import read_batch, write_batch
from perfcore.site.command import site_from
from perfcore.workloads import cases
from tests.made_up import write_run
from tests.promised import PROMISED

SAMPLES = Path(__file__).parent / "samples"
LOOP = "control_flow.fizzbuzz/python/small"


def commands_under(command, name):
    """Arguments go by their places, and options by their names."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [word for each in command.params for word in (*each.opts, *each.secondary_opts)]
    yield name, [f"<{place}>" for place in range(len(arguments))] + [w for w in options if w[0] == "-"]
    for word, each in getattr(command, "commands", {}).items():
        yield from commands_under(each, f"{name} {word}")


def test_the_commands_and_their_options_are_those_promised():
    found = dict(commands_under(get_command(app), "perfcore"))
    assert {name: set(words) for name, words in found.items()} == {
        name: set(words.split()) for name, words in PROMISED["commands"].items()
    }


def test_the_functions_and_their_arguments_are_those_promised():
    assert issubclass(api.PerfcoreError, Exception)
    functions = [name for name in api.__all__ if name != "PerfcoreError"]
    found = {name: " ".join(inspect.signature(getattr(api, name)).parameters) for name in functions}
    assert found == PROMISED["functions"]


def test_the_cases_are_those_promised():
    promised_names = {
        f"{operation}/{mode}/{size}"
        for operation, promised in PROMISED["cases"].items()
        for mode in promised["modes"].split()
        for size in promised["sizes"].split()
    }
    # Whoever adds a reported slowdown adds one file, and nothing else.
    assert {name for name in cases() if name in promised_names or "_reported/" not in name} == promised_names


def test_a_result_of_format_1_opens():
    (path,) = SAMPLES.glob("results/commits/desk/*-baseline.json")
    run = read_run(path)
    stored = json.loads(path.read_text())
    times = {value.benchmark: value.number for value in run.values if value.parameters == (LOOP,)}
    assert times == {name: row[0][0] for name, row in stored["results"].items()}
    assert run.commit == stored["commit_hash"]
    assert run.notes.stored() == stored["perfcore"] | {"format": 2}
    assert not any(value.pairing for value in run.values)


def test_a_result_of_format_2_opens_whole():
    (path,) = SAMPLES.glob("paired/*.json")
    run = read_run(path)
    stored = json.loads(path.read_text())
    (step,) = (each for each in run.values if each.benchmark.endswith(".time_step") and each.number)
    assert step.number == pytest.approx(step.pairing.anchor_value * step.pairing.ratio)
    assert json.dumps(run.notes.stored(), sort_keys=True) == json.dumps(stored["perfcore"], sort_keys=True)


def test_a_survey_of_format_1_opens_whole(tmp_path):
    (path,) = SAMPLES.glob("results/releases/desk/*.json")
    write_batch(tmp_path, read_batch(path))
    assert (tmp_path / path.name).read_text() == path.read_text()


@pytest.mark.parametrize(("kind", "read"), [("commits", read_run), ("releases", read_batch)])
def test_a_later_format_is_refused_and_not_misread(tmp_path, kind, read):
    (path,) = SAMPLES.glob(f"results/{kind}/desk/*-*.json")
    (tmp_path / path.name).write_text(path.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(api.PerfcoreError, match="later perfcore"):
        read(tmp_path / path.name)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path))
    return tmp_path


def test_an_environments_record_of_format_1_opens(home):
    folder = home / "environments" / Recipe("baseline", "3.11", ()).key
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").symlink_to(sys.executable)
    shutil.copy(SAMPLES / "perfcore-environment.json", folder)
    (found,) = Store().contents()
    assert found.name == "baseline"
    assert found.size == 83494569
    assert found.environment.packages["numpy"] == "2.4.6"


def test_a_sites_manifest_of_format_1_tells_which_files_are_ours(tmp_path):
    shutil.copy(SAMPLES / "perfcore-site.json", tmp_path)
    for name in ("control_flow.html", "mine.html"):
        (tmp_path / name).touch()
    write_run(tmp_path.with_suffix(".results") / "desk", "aaaa", "plain", {"time_sort": [[1.0], [], "1"]})
    site_from(tmp_path.with_suffix(".results"), tmp_path)
    assert [(tmp_path / name).exists() for name in ("control_flow.html", "mine.html")] == [False, True]
