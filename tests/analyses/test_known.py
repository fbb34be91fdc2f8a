"""`perfcore known`: which slowdowns a side has, and how its versions are read."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from perfcore.analyses.known import known, known_upgrade
from perfcore.releases.catalogue import releases_of
from perfcore.reports.model import Paragraph
from perfcore.results.slowdowns import Slowdown, read_slowdowns
from perfcore.sides.stated import stated_versions
from perfcore.sides.terms import side_named
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of
from tests.made_up_index import Index
from tests.made_up_projects import pipfile_lock, poetry_lock, pyproject, uv, write
from tests.promised import require_promised_keys

LOOP = "control_flow.fizzbuzz/tf_xla/full"


def made_up(name, package, old, new, ratio, **end):
    end.setdefault("sides", [f"{package}-{old}", f"{package}-{new}"])
    return Slowdown(name, name, package, old, new, ratio, ratio - 0.1, ratio + 0.1, False, new, 1, **end)


def text_of(report):
    return "\n".join(each.text for each in report.blocks() if isinstance(each, Paragraph))


SLOWDOWNS = [
    made_up("fixed", "tensorflow", "2.17.1", "2.18.1", 13, fixed_in="2.20.0"),
    made_up("lasting", "tensorflow", "2.9.3", "2.10.1", 1.8),
    made_up("removed", "torch", "2.0.1", "2.4.1", 2, gone_in="2.16.0"),
    made_up("patch", "jax", "0.4.31", "0.4.33", 9, fixed_in="0.6.2"),
]


@pytest.mark.parametrize(
    ("side", "names"),
    [
        ("tensorflow-2.9", []),
        ("tensorflow-2.17", ["lasting"]),
        ("tensorflow==2.18.0", ["fixed", "lasting"]),
        ("tensorflow-cpu~=2.19.0", ["fixed", "lasting"]),
        ("tf-nightly==2.20.0.dev20250601", ["lasting"]),
        ("tensorflow==2.99.0", ["lasting"]),
        ("tensorflow-2.18 tensorflow-cpu==2.9.0", []),
        ("torch==2.2.0", []),
        ("torch==2.13.0+cpu jax[cuda12]==0.4.32", ["removed"]),
        ("torch-latest jax==0.4.37", ["patch"]),
        ("jax==0.5.*", ["patch"]),
        ("jax==0.6.0", []),
        ("baseline", []),
    ],
)
def test_a_version_has_the_slowdowns_from_their_release_until_their_end(side, names):
    report = known(side_named(side), SLOWDOWNS)
    assert [each["name"] for each in report.data()["slowdowns"]] == names
    assert report.exit_status == 0


@pytest.mark.parametrize(
    ("side", "said"),
    [
        ("tensorflow==2.18.0", "has 2 known slowdowns, going by 2.18.1"),
        ("tensorflow==1.4.0", "older than all that was measured"),
        ("jax==9.0", f"going by {releases_of('jax')[-1].version}, the newest"),
        ("numpy==1.17.0", "has no TensorFlow, PyTorch or JAX"),
    ],
)
def test_it_says_how_far_the_data_reaches(side, said):
    assert said in text_of(known(side_named(side), SLOWDOWNS))


@pytest.mark.parametrize(
    ("version", "remedy"),
    [
        ("0.4.33", "First."),
        ("0.5.1", "Later."),
        ("0.6.2", "First. That has not been checked on 0.6.2."),
        ("0.10.2", None),
    ],
)
def test_a_remedy_is_offered_as_it_was_measured_on_that_version(version, remedy):
    checked = {"0.5.3": "Later.", "0.10.2": None}
    slowdown = made_up("loop", "jax", "0.4.31", "0.4.33", 9, remedy="First.", later_remedies=checked)
    (found,) = known(side_named(f"jax=={version}"), [slowdown]).data()["slowdowns"]
    assert found["remedy"] == remedy


def test_cases_with_one_cause_count_as_one_slowdown():
    slowdowns = [
        made_up(name, "jax", "0.4.31", "0.4.33", ratio, group=group)
        for name, ratio, group in [("small", 2, "FLAG"), ("apart", 3, ""), ("large", 9, "FLAG")]
    ]
    text = text_of(known(side_named("jax==0.4.33"), slowdowns))
    assert "has 2 known slowdowns" in text
    assert (
        text.index(": large")
        < text.index("with the same cause: 2 times slower: small")
        < text.index(": apart")
    )


OF_KERAS = [
    made_up("on_jax", "keras", "3.5.0", "3.6.0", 2, framework="jax"),
    made_up("on_tensorflow", "keras", "3.13.2", "3.16.0", 2, framework="tensorflow"),
]


@pytest.mark.parametrize(
    ("side", "names"),
    [
        ("jax==0.4.35", []),
        ("jax==0.4.35 keras>=3", []),
        ("jax==0.4.35 keras==3.5.0", []),
        ("jax==0.4.20 keras==3.16.0", ["on_jax"]),
        ("keras==3.16.0", []),
        ("tensorflow==2.22.0", ["on_tensorflow"]),
        ("tensorflow==2.22.0 keras==3.13.2", []),
    ],
)
def test_a_dependencys_slowdown_goes_by_that_packages_version(side, names):
    report = known(side_named(side), OF_KERAS)
    assert [each["name"] for each in report.data()["slowdowns"]] == names
    assert report.exit_status == 0


def test_a_dependency_that_is_left_open_is_no_clean_upgrade():
    sides = (side_named(f"tensorflow==2.21.0 keras{each}") for each in ("==3.13.2", ">=3.16"))
    report = known_upgrade(*sides, OF_KERAS)
    assert report.summary().startswith("It is not known")
    assert not report.is_mapped
    assert "keras is not compared" in report.notes()[0]


def test_an_upgrade_of_the_dependency_alone_brings_its_slowdown_in():
    sides = (side_named(f"jax==0.4.35 keras=={version}") for version in ("3.5.0", "3.6.0"))
    assert (
        known_upgrade(*sides, OF_KERAS)
        .summary()
        .startswith("Upgrading keras from 3.5.0 to 3.6.0 introduces 1")
    )


def test_a_slowdown_that_is_probably_gone_is_not_brought_in():
    gone = replace(made_up("loop", "jax", "0.4.31", "0.4.33", 9), last_measured="0.6.2", remaining=1.05)
    for new, count in {"0.5.3": 1, "0.6.2": 0}.items():
        assert (
            len(known_upgrade(side_named("jax==0.4.31"), side_named(f"jax=={new}"), [gone]).brought_in)
            == count
        )


def test_a_mistyped_branch_is_no_clean_upgrade(perfcore):
    done = perfcore("known", "mian", "HEAD")
    assert done.status == 2
    assert "mian is neither a revision nor a path" in done.err


@pytest.mark.parametrize("terms", ["jax", "jax>=0.4", "jax~=0.4", "jax==0.*", "jax-0.5 jax>=0.6"])
def test_a_version_that_is_left_open_is_an_error_and_not_a_clean_bill(terms):
    assert "Add jax==VERSION" in known(side_named(terms), SLOWDOWNS).errors()[0]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each kind of file, with JAX 0.4.33 in it."""
    folder = tmp_path_factory.mktemp("known")
    index = Index(folder / "index")
    for version in ("0.4.30", "0.4.33"):
        index.add("jax", version)
    extra = '[project.optional-dependencies]\nfast = ["jax==0.4.33"]'
    uv(write(folder / "extra", {"pyproject.toml": pyproject("app", [], extra)}), index, "lock")
    split = ["jax==0.4.30; python_version<'3.11'", "jax==0.4.33; python_version>='3.11'"]
    uv(write(folder / "split", {"pyproject.toml": pyproject("app", split)}), index, "lock")
    conda = "channels: [conda-forge]\ndependencies:\n  - python=3.11\n"
    texts = {
        "poetry.lock": poetry_lock(index, "2.1", [("jax", "0.4.33", "main", "")]),
        "Pipfile.lock": pipfile_lock(index, {"jax": ("0.4.33", {})}),
        "my needs.txt": "numpy\nJAX[cpu] == 0.4.33  # pinned\n",
        "conda.yml": f"{conda}  - conda-forge::jax=0.4.33=pyhd8ed1ab_0\n",
        "pip.yml": f"{conda}  - pip:\n    - jax==0.4.33\n",
    }
    return write(folder, texts)


@pytest.mark.parametrize(
    "name", ["extra/uv.lock", "poetry.lock", "Pipfile.lock", "my needs.txt", "conda.yml", "pip.yml"]
)
def test_each_kind_of_file_gives_its_version(files, name):
    found = stated_versions(side_named(f"requirements={shlex.quote(str(files / name))}"))
    assert {package: list(map(str, versions)) for package, versions in found.items()} == {"jax": ["0.4.33"]}


@pytest.mark.parametrize(("terms", "versions"), [("", ["0.4.30", "0.4.33"]), ("python=3.10", ["0.4.30"])])
def test_a_lock_may_have_a_version_for_each_python(files, terms, versions):
    assert list(map(str, stated_versions(side_named(f"project={files}/split {terms}"))["jax"])) == versions


def test_an_environment_is_read_with_no_index_and_no_store(perfcore, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "tensorflow_cpu-2.18.1.dist-info").mkdir()
    done = perfcore("known", "venv", "--json", PERFCORE_HOME=str(tmp_path / "home"), PIP_NO_INDEX="1")
    require_promised_keys("known", done.json)
    found = next(each for each in done.json["slowdowns"] if each["name"] == LOOP)
    assert done.status == 0
    assert found["from"] == "2.17.1"
    assert found["to"] == "2.18.1"
    assert found["fixed_in"] == "2.20.0"
    assert "--xla_cpu_use_thunk_runtime=false" in found["remedy"]
    assert not (tmp_path / "home").exists()


def test_a_path_needs_no_term(perfcore, files):
    for path in (files / "my needs.txt", files / "extra"):
        assert json.loads(perfcore("known", path, "--json").out)["versions"] == {"jax": ["0.4.33"]}


def test_each_shipped_slowdown_can_be_repeated_on_two_releases():
    for each in read_slowdowns():
        locks = [side_named(side).environment.release.pins() for side in each.sides]
        assert [version_of(each.package, pins) for pins in locks] == [each.old, each.new]
        assert each.name in cases()
