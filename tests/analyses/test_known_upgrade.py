"""`perfcore known OLD NEW`: the slowdowns that an upgrade introduces and fixes, and what it removes."""

from dataclasses import replace

import pytest
from packaging.version import Version

from perfcore.analyses.known import known, known_upgrade
from perfcore.analyses.known.versions import version_changes
from perfcore.releases.catalogue import releases_of
from perfcore.sides.terms import side_named
from tests.analyses.test_known import made_up
from tests.made_up_index import Index
from tests.made_up_projects import commit, pyproject, uv, write
from tests.promised import require_promised_keys

SCRIPTED = "kalman.filter/torch_script/small"
FIXED_SCRIPTED = "control_flow.fizzbuzz/torch_script/small"
SLOWDOWNS = [
    made_up("lasting", "torch", "2.1.2", "2.2.2", 2),
    made_up("brief", "torch", "2.2.2", "2.3.1", 9, fixed_in="2.5.1", cause="A lock.", remedy="Unlock it."),
    made_up(SCRIPTED, "torch", "2.12.1", "2.13.0", 3, gone_in="2.16.0"),
    made_up(FIXED_SCRIPTED, "torch", "2.9.1", "2.10.0", 4, fixed_in="2.12.1"),
    made_up("loop", "jax", "0.4.31", "0.4.33", 20, fixed_in="0.6.2"),
    made_up("session", "tensorflow", "2.2.3", "2.3.4", 5, gone_in="2.6.5"),
]
NEWEST_JAX = releases_of("jax")[-1].version


def upgrade(old, new):
    return known_upgrade(side_named(old), side_named(new), SLOWDOWNS)


def names(slowdowns):
    return [each["name"] for each in slowdowns]


def texts(report):
    return [block.text for block in report.blocks()]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("torch==2.1.2", "torch==2.4.1", ["brief", "lasting"]),
        ("torch-2.1", "torch-2.5", ["lasting"]),
        ("torch-2.2", "torch-2.3", ["brief"]),
        ("torch-2.3", "torch-2.4", []),
        ("torch==2.1.0", "torch==2.2.0", ["lasting"]),
        ("torch-2.5", "torch-2.3", ["brief"]),
        ("torch-2.12", "torch-2.16", []),
        ("torch-2.16", "torch-2.15", []),
        ("torch==1.0.0", "torch-2.2", ["lasting"]),
        ("torch==2.1.2 jax==0.4.31", "torch==2.2.2 jax==0.4.35", ["loop", "lasting"]),
        ("numpy==2.0.0", "torch-2.3", []),
    ],
)
def test_a_slowdown_is_brought_in_if_only_the_new_version_has_it(old, new, expected):
    assert names(upgrade(old, new).data()["brought_in"]) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("torch-2.3", "torch-2.5", ["brief"]),
        ("torch-2.1", "torch-2.5", []),
        ("torch-2.4", "torch-2.1", ["brief", "lasting"]),
        ("torch-2.10", "torch-2.12", [FIXED_SCRIPTED]),
        ("torch-2.3", "numpy==2.0.0", []),
    ],
)
def test_a_slowdown_is_mended_if_only_the_old_version_has_it(old, new, expected):
    assert names(upgrade(old, new).data()["mended"]) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [("torch-2.15", "torch-2.16"), ("torch-2.10", "torch-2.16"), ("tensorflow-2.3", "tensorflow-2.6")],
)
def test_a_slowdown_whose_feature_is_gone_is_not_mended(old, new):
    assert upgrade(old, new).data()["mended"] == []


@pytest.mark.parametrize(
    ("old", "new", "features"),
    [
        ("torch-2.15", "torch-2.16", ["TorchScript"]),
        ("torch-2.1", "torch==9.0.0", ["TorchScript"]),
        ("torch-2.1", "torch-2.15", []),
        ("torch-2.16", "torch==9.0.0", []),
        ("torch-2.16", "torch-2.15", []),
        ("tensorflow-2.3", "tensorflow-2.6", ['the case "session"']),
    ],
)
def test_a_feature_is_removed_if_only_the_old_version_has_it(old, new, features):
    assert [each["feature"] for each in upgrade(old, new).data()["removed"]] == features


def test_a_removal_is_reported_though_its_feature_had_no_slowdown():
    report = known_upgrade(side_named("torch-2.15"), side_named("torch-2.16"), [])
    assert report.data()["removed"] == [{"package": "torch", "feature": "TorchScript", "gone_in": "2.16"}]


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        (
            "torch-2.3",
            "torch-2.16",
            "Upgrading torch from 2.3.1 to 2.16.0 introduces no known slowdown, fixes 1 "
            "and removes TorchScript.",
        ),
        (
            "torch-2.5",
            "torch-2.3",
            "Downgrading torch from 2.5.1 to 2.3.1 introduces 1 known slowdown and fixes none.",
        ),
        (
            "torch-2.16",
            "torch-2.15",
            "Downgrading torch from 2.16.0 to 2.15.0 introduces no known slowdown, fixes none "
            "and restores TorchScript.",
        ),
        (
            "jax==0.4.35",
            "jax==9.0",
            "As far as it was measured, upgrading jax from 0.4.35 to 9.0 introduces no known slowdown, "
            "fixes 1 and removes nothing that perfcore measures.",
        ),
        (
            "jax==8.0",
            "jax==9.0",
            "It is not known what upgrading jax from 8.0 to 9.0 changes, since that was not measured.",
        ),
        (
            "torch-2.3",
            "torch==2.3.1",
            "Both sides have torch 2.3.1, so no known slowdown is brought in or mended.",
        ),
        ("torch-2.3", "jax-0.5", "The sides have no framework in common, so there is no upgrade to look up."),
        (
            "numpy==1.26.4",
            "numpy==2.0.0",
            "Neither side has TensorFlow, PyTorch or JAX. perfcore has measured only those frameworks. "
            "Use `perfcore compare` for other packages.",
        ),
        ("jax>=0.4", "jax-0.5", "It is not known what changes, since a side does not state its version."),
    ],
)
def test_the_answer_comes_first(old, new, sentence):
    assert texts(upgrade(old, new))[0] == sentence


@pytest.mark.parametrize(
    ("old", "new", "is_mapped"),
    [
        ("torch==2.1.0", "torch==2.2.0", True),
        ("torch==2.1.0", "torch==2.1.2", False),
        ("torch==1.0.0", "torch-2.2", False),
        ("jax==0.4.30", "jax==0.4.32", False),
        ("jax-0.5", "jax==9.0", False),
        ("torch-latest", "torch-nightly", False),
    ],
)
def test_an_upgrade_is_mapped_only_between_two_measured_releases(old, new, is_mapped):
    assert upgrade(old, new).data()["mapped"] is is_mapped


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("jax-0.5", "jax==9.0", f"jax 9.0 is newer than all that was measured, which ends at {NEWEST_JAX}."),
        ("jax==0.4.30", "jax==0.4.32", "jax 0.4.32 was not measured, and is judged by 0.4.31."),
        ("torch==1.0.0", "torch-2.2", "torch 1.0.0 is older than all that was measured"),
        ("torch-2.3", "torch-2.3 jax==0.4.35", "torch-2.3 has no jax, so jax 0.4.35 is not compared."),
    ],
)
def test_the_limits_of_the_answer_follow_it(old, new, note):
    assert note in texts(upgrade(old, new))[1]


def test_a_slowdown_that_is_brought_in_is_shown_as_for_one_side():
    _, title, detail, _ = texts(known(side_named("torch-2.3"), SLOWDOWNS[1:2]))
    assert texts(upgrade("torch-2.2", "torch-2.3"))[2:4] == [title, detail]


@pytest.mark.parametrize(
    ("new", "line"),
    [
        (
            "torch-2.5",
            "9 times slower: brief. It began in 2.3.1. "
            "Mostly fixed in 2.5.1, which takes about 2 times as long as 2.2.2.",
        ),
        ("torch-2.2", "9 times slower: brief. It began in 2.3.1."),
    ],
)
def test_a_mended_slowdown_gets_one_line_that_says_why_it_ends(new, line):
    brief = replace(SLOWDOWNS[1], remaining=2)
    assert line in texts(known_upgrade(side_named("torch-2.3"), side_named(new), [brief]))


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("1 2", "1 3", ["2 3"]),
        ("1 2", "3 4", ["1 3", "2 4"]),
        ("1 2", "1 2 3", ["2 3"]),
        ("2", "1 3", ["2 1", "2 3"]),
        ("1 2", "2", ["1 2"]),
        ("1 2", "1", ["2 1"]),
        ("1 2", "1 2", []),
    ],
)
def test_the_several_versions_of_two_locks_are_paired_in_order(old, new, pairs):
    sides = ({"jax": list(map(Version, each.split()))} for each in (old, new))
    assert [f"{change.old} {change.new}" for change in version_changes(*sides)] == pairs


def test_an_open_version_of_one_framework_does_not_hide_the_upgrade_of_another():
    assert names(upgrade("torch==2.2.2 jax", "torch==2.3.1 jax").data()["brought_in"]) == ["brief"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [("torch==2.1.2", "torch==2.5.1", 0), ("torch>=2", "torch==2.5.1", 2), ("torch==2.1.2", "torch", 2)],
)
def test_only_an_open_version_fails_the_command(perfcore, old, new, status):
    assert perfcore("known", old, new).status == status


@pytest.mark.parametrize("sides", [("torch-2.3", "torch-2.16"), ("torch-2.16", "torch-2.3")])
def test_the_json_has_the_promised_keys(sides):
    require_promised_keys("known OLD NEW", upgrade(*sides).as_json())


@pytest.mark.parametrize("flags", [[], ["--markdown"]])
def test_every_format_gives_the_same_answer(perfcore, flags):
    sides = ["torch-2.1", "torch-2.16"]
    assert perfcore("known", *sides, "--json").json["summary"] in perfcore("known", *sides, *flags).out


def pin_in_requirements(folder, version):
    write(folder, {"requirements.txt": f"jax=={version}\n"})


def pin_in_pyproject(folder, version):
    write(folder, {"pyproject.toml": pyproject("app", [f"jax=={version}"])})


def pin_in_uv_lock(folder, version):
    index = Index(folder / f".index-{version}")
    index.add("jax", version)
    uv(write(folder, {"pyproject.toml": pyproject("app", ["jax"])}), index, "lock", "--upgrade")


@pytest.mark.parametrize("pin", [pin_in_requirements, pin_in_pyproject, pin_in_uv_lock])
@pytest.mark.parametrize(("new", "version"), [("HEAD", "0.4.33"), (".", "0.4.35")])
def test_a_revision_and_the_working_tree_each_have_their_own_pins(perfcore, tmp_path, pin, new, version):
    for committed in ("0.4.31", "0.4.33"):
        pin(tmp_path, committed)
        commit(tmp_path)
    pin(tmp_path, "0.4.35")
    (change,) = perfcore("known", "HEAD~1", new, "--json").json["changes"]
    assert change["from"] == "0.4.31"
    assert change["to"] == version


def test_two_files_are_read_with_no_index_and_no_store(perfcore, tmp_path):
    write(tmp_path, {"old.txt": "jax==0.4.31", "new.txt": "jax==0.4.33"})
    done = perfcore("known", "old.txt", "new.txt", PERFCORE_HOME=str(tmp_path / "home"), PIP_NO_INDEX="1")
    assert done.out.startswith("Upgrading jax from 0.4.31 to 0.4.33")
    assert not (tmp_path / "home").exists()
