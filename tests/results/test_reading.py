import json
import math

import pytest

from perfcore.results.commits import CommitResult, Reading, read_result
from perfcore.results.grid import grid_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import write_atomically
from perfcore.support.masking import publishable


def name(mode):
    return f"kalman.filter/{mode}/full"


def test_a_result_with_notes_of_format_1_opens(tmp_path):
    modes = [repr(name(mode)) for mode in ("cpp", "tf_xla", "tf_eager", "numpy")]
    document = {
        "version": 2,
        "commit_hash": "abc",
        "env_name": "baseline",
        "date": 5,
        "params": {"machine": "desk", "cpu": "Z80"},
        "result_columns": ["result", "params", "version"],
        "results": {
            "kalman.Filter.time_step": [[0.001, math.nan, None, math.nan], [modes], "1"],
            "kalman.Filter.track_error": [[0.5, 0.5, 0.5, 0.5], [modes], "an older task"],
        },
        "perfcore": {
            "format": 1,
            "python": "3.11.7",
            "packages": {"numpy": "2.4.6"},
            "reasons": {name("tf_xla"): "needs tensorflow", name("tf_eager"): "boom"},
        },
    }
    (tmp_path / "result.json").write_text(json.dumps(document))
    assert read_result(tmp_path / "result.json").readings == {
        name("cpp"): Reading("ok", metrics={"step": 0.001}),
        name("tf_xla"): Reading("skipped", "needs tensorflow"),
        name("tf_eager"): Reading("failed", "boom"),
    }


@pytest.mark.parametrize("text", ["", '{"params": {', "[]", "{}"])
def test_a_damaged_result_is_named(tmp_path, text):
    (tmp_path / "cut.json").write_text(text)
    with pytest.raises(PerfcoreError, match=r"cut\.json is not a whole asv result"):
        read_result(tmp_path / "cut.json")


def test_multiples_and_rates_are_derived_within_a_release():
    times = {name("cpp"): 0.002, name("tf_xla"): 0.005, "l2hmc.train_step/tf_eager/200": 0.5}
    readings = {case: Reading("ok", metrics={"step": seconds}) for case, seconds in times.items()}
    alone = {name("tf_xla"): readings[name("tf_xla")]}
    grid = grid_of(
        [
            CommitResult("m", "c", 0, "tensorflow-2.10", readings),
            CommitResult("m", "c", 0, "tensorflow-2.9", alone),
        ]
    )
    assert grid.releases == ["tensorflow-2.9", "tensorflow-2.10"]
    assert [grid.rows[name("tf_xla")][release].multiples for release in grid.releases] == [{}, {"C++": 2.5}]
    assert grid.rows["l2hmc.train_step/tf_eager/200"]["tensorflow-2.10"].examples_per_second == 400


def test_a_stored_reason_holds_no_path_and_no_password():
    reason = (
        "File '/home/ann/env/lib/x.py' from https://ann:secret@example.org/simple in kalman.filter/cpp/small"
    )
    assert (
        publishable(reason) == "File 'x.py' from https://****@example.org/simple in kalman.filter/cpp/small"
    )


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    write_atomically(tmp_path / "file", "old")
    with pytest.raises(UnicodeError):
        write_atomically(tmp_path / "file", "new \ud800")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
