"""Going on from stored pairs: on the simulated machine, and then with real files."""

import os
from contextlib import suppress

import pytest

from perfcore.samples import database
from perfcore.samples.store import answering
from tests.fake_worker import FakeStep, Noise, SimulatedMachine
from tests.made_up_projects import write

STEP = FakeStep(0.001)
SLOWER = FakeStep(0.0015)
UNSETTLED = FakeStep(0.001, noise=Noise(fork=0.1))


@pytest.fixture(autouse=True)
def empty_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path_factory.mktemp("home")))


def asked(question, new=SLOWER, afresh="if answered", seed=0, **policy):
    """A case's result, and the number of pairs that this command measured for it."""
    machine = SimulatedMachine(seed=seed)
    with answering(question, afresh) as store:
        (result,) = machine.compare({"case": (STEP, new)}, store=store, **policy)
    return result, sum(event.action == "build" for event in machine.events) // 2


def interrupt(question, after):
    with suppress(KeyboardInterrupt), answering(question) as store:
        for (result,) in SimulatedMachine().snapshots({"case": (STEP, SLOWER)}, store=store):
            if result.pairs == after:
                raise KeyboardInterrupt


def test_an_interrupted_command_measures_only_the_pairs_that_it_lacks():
    interrupt("compare", after=3)
    result, measured = asked("compare")
    assert result.verdict == "slower"
    assert result.pairs == 3 + measured


def test_another_question_starts_from_what_is_established():
    first, _ = asked("compare")
    assert asked("explain") == (first, 0)


def test_an_answered_question_is_measured_afresh_and_that_too_can_be_resumed():
    first, _ = asked("compare")
    interrupt("compare", after=2)
    again, measured = asked("compare")
    assert again.pairs == first.pairs
    assert measured == first.pairs - 2


def test_more_budget_adds_pairs_and_counts_none_twice():
    runs = [asked(budget, UNSETTLED, seed=budget, budget=budget) for budget in (3, 4, 5)]
    assert runs[-1][0].pairs == sum(measured for _, measured in runs)


def test_a_redo_sets_the_stored_pairs_aside():
    first, _ = asked("run", afresh="never")
    assert asked("run", afresh="never")[1] == 0
    assert asked("run --redo", afresh="always")[1] == first.pairs


def test_other_code_or_another_way_has_pairs_of_its_own():
    asked("compare")
    assert asked("other code", FakeStep(0.0005))[0].verdict == "faster"
    assert asked("plain", plain=True)[0].plain


@pytest.mark.parametrize("damage", ["the file", "a pair"])
def test_a_damaged_store_costs_only_time(damage):
    first, _ = asked("compare")
    if damage == "the file":
        database.path_of_store().write_bytes(b"not a database" * 100)
    else:
        database.execute("UPDATE pairs SET data = ?", [b'{"values": 5}'])
    assert asked("explain") == (first, first.pairs)


def test_a_full_store_drops_its_older_comparisons(monkeypatch):
    steps = [FakeStep(seconds) for seconds in (0.003, 0.004, 0.005)]
    for step in steps:
        asked("compare", step)
    with monkeypatch.context() as patch:
        patch.setattr(database, "_MOST_BYTES", 1)
        database.drop_old_rows()
    assert asked("explain", steps[-1])[1] == 0
    assert asked("blame", steps[0])[1] > 0


@pytest.mark.parametrize(
    "changed", ["", "work/size.txt", pytest.param("library/factor.py", marks=pytest.mark.slow)]
)
def test_real_pairs_are_used_again_until_data_or_code_changes(perfcore, tmp_path_factory, tmp_path, changed):
    script = (
        "import os, factor\nN = int(open('work/size.txt').read()) * factor.F if os.getenv('NEW') else 999"
    )
    write(tmp_path, {"a.py": f"{script}\ndef step(): sum(range(N))", "work/size.txt": "9000"})
    library = write(tmp_path_factory.mktemp("library"), {"factor.py": "F = 1"})
    variables = {"PYTHONPATH": os.fspath(library)}

    def ratio_at(budget):
        done = perfcore(
            "compare",
            "",
            "NEW=1",
            "a.py:step",
            f"--budget={budget}",
            "--threshold=300%",
            "--json",
            **variables,
        )
        return done.json["cases"][0]["ratio"]

    before = ratio_at(60)
    if changed == "work/size.txt":
        write(tmp_path, {changed: "90000"})
    elif changed:
        write(library, {"factor.py": "F = 10"})
    if changed:
        assert ratio_at(61) > 4 * before
    else:
        assert ratio_at(61) == before
        # This question has been answered, so it is measured afresh.
        assert ratio_at(60) != before
