import shlex
import sys
from datetime import date
from pathlib import Path

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from perfcore.releases.catalogue import catalogue
from perfcore.sides.resolving import resolve
from perfcore.sides.side import EnvironmentSpec, RunSettings, SideSpec
from perfcore.sides.terms import series_named, side_named
from perfcore.subjects.builtin import BuiltIn
from perfcore.support.errors import PerfcoreError


@given(
    st.permutations(
        ["tensorflow-2.10", "mode=tf_xla", "seed=6", "numpy==1.21.0", "XLA_FLAGS=--a=b", "asof=2022-12-01"]
    )
)
def test_terms_mean_the_same_in_any_order(terms):
    assert side_named(" ".join(terms)) == SideSpec(
        EnvironmentSpec(
            catalogue()["tensorflow-2.10"], requirements=("numpy==1.21.0",), asof=date(2022, 12, 1)
        ),
        RunSettings(seed=6, variables=(("XLA_FLAGS", "--a=b"),)),
        BuiltIn(mode="tf_xla"),
    )


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_a_quoted_value_arrives_whole(value):
    # FLAGS==1 is a version of a package.
    assume(not value.startswith("="))
    assert side_named(f"FLAGS={shlex.quote(value)}").settings.variables == (("FLAGS", value),)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))
@example("~no-such-user/env")
@example("project=~no-such-user/code")
def test_any_text_is_a_side_or_a_clear_error(text):
    try:
        side = side_named(text)
    except PerfcoreError as error:
        side = str(error)
    assert side


def test_messages_call_a_side_without_packages_by_the_users_words():
    assert side_named("python=3.11 A=1").display_name == "python=3.11 A=1"
    assert side_named("python=3.11 A=1").name == "custom"
    assert side_named("", common="python=3.12").display_name == "python=3.12"
    assert side_named("numpy==1.21.0 A=1").display_name == "numpy==1.21.0"


def test_a_sides_own_terms_win_over_the_shared_ones():
    side = side_named("seed=1 einops==0.7 A=own", common="torch-2.13 seed=2 Einops A=shared B=shared")
    assert side.name == "torch-2.13 einops==0.7"
    assert side.settings.seed == 1
    assert dict(side.settings.variables) == {"A": "own", "B": "shared"}


def test_a_sides_own_build_of_a_framework_wins_over_another_that_is_shared():
    side = side_named("tensorflow==2.4.0", common="tensorflow-2.3.0")
    assert side.environment.requirements == ("tensorflow==2.4.0",)


def test_no_environment_means_the_running_one():
    assert side_named("seed=1").environment.source == Path(sys.executable)


def test_an_exact_version_is_its_release_only_at_that_patch():
    assert side_named("tensorflow-2.3.4") == side_named("tensorflow-2.3")
    assert side_named("jax-0.4.31").environment.release.version == "0.4.31"
    assert side_named("jax-0.5.3") == side_named("jax-0.5")
    assert side_named("tensorflow-2.3.0").environment.requirements == ("tensorflow-cpu==2.3.0",)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("baselin", "Nearest: baseline"),
        ("jax-0.4", "any of jax-0.4.20, jax-0.4.23, "),
        ("tf-2.99", "no release named"),
        ("tensorflow-2", "any of tensorflow-2.0, tensorflow-2.1, "),
        ("tensorflow 2.3", "tensorflow-2.3 or torch-2.3 .* NAME==2.3"),
        ("numpy-1.17", "numpy==1.17"),
        ("train.py", "script=train.py .* 'train.py>=0'"),
        ("src/train.py:step", "is a script, where a side was expected"),
        ("asv.conf.jsonc", "is a script, where a side was expected"),
        ("pins.txt", "requirements=pins.txt"),
        ("'six @ file:///six\n--index-url=x'", "not a release"),
        ("numpy=1.17", "write numpy==VERSION"),
        ("mode=tf_xal", "tf_xla"),
        ("threads=0", "from 1 to"),
        ("python=2.7", "3.7"),
        ("current numpy==1.17.0", "never modified"),
        ("torch-1.3 torch-1.4", "twice"),
        ("A='open", "cannot be read"),
        ("--index-url=x", "not a release"),
    ],
)
def test_a_bad_term_is_named_with_its_remedy(text, said):
    with pytest.raises(PerfcoreError, match=said):
        side_named(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, "tensorflow-2.3") for typed in ("tf-2.3", "TensorFlow-2.3", "TF2.3", "tf_2.3", "tf-2.3.4")),
        ("pytorch-2.13", "torch-2.13"),
        ("PyTorch-2.13-GPU", "torch-2.13 device=gpu"),
        ("pytorch==2.13.0", "torch==2.13.0"),
        ("torch-2.13.0+cpu", "torch==2.13.0+cpu"),
        ("tf-2.16.0rc0", "tensorflow-cpu==2.16.0rc0"),
        ("tf-nightly", "tensorflow-nightly"),
        ("Baseline", "baseline"),
    ],
)
def test_a_side_may_be_spelled_as_people_do(typed, meant):
    assert side_named(typed) == side_named(meant)


def test_2_10_is_never_2_1():
    for minor in ("2.1", "2.10", "2.2", "2.20"):
        (side,) = series_named(f"TF-{minor}")
        assert side.environment.source.version.startswith(f"{minor}.")


def test_a_package_whose_name_starts_like_a_framework_is_that_package():
    assert side_named("tf2onnx torch2trt tf-keras").environment.requirements == (
        "tf2onnx",
        "torch2trt",
        "tf-keras",
    )


def test_a_bare_word_that_is_also_an_environment_here_is_ambiguous(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("venv", ".venv", "my énv"):
        (tmp_path / name).symlink_to(sys.prefix)
    with pytest.raises(PerfcoreError, match=r"\./venv for the environment.*'venv>=0'"):
        side_named("venv")
    assert side_named(".venv").environment.source == tmp_path / ".venv/bin/python"
    assert side_named("./my énv") == side_named("'./my énv' seed=0")


def test_a_history_takes_no_term_that_its_name_would_not_show():
    assert series_named("torch-2.13-gpu") == series_named("torch-2.13", "gpu")
    with pytest.raises(PerfcoreError, match="cannot have a history"):
        series_named("torch-2.13 seed=1")


@pytest.mark.parametrize("name", ["jax-latest", "jax-nightly"])
def test_a_history_of_the_newest_build_is_refused_with_a_release_to_use(name):
    with pytest.raises(PerfcoreError, match=r"changes over time\. Name one release, such as jax-\d"):
        series_named(name)


@pytest.mark.slow
def test_requirements_get_the_dependencies_of_their_period_and_share_what_is_unpinned():
    sides = [side_named(pin, common="six") for pin in ("tensorflow-2.3.0", "tensorflow-2.4.0")]
    old, new = (side.packages() for side in resolve(sides))
    assert old["protobuf"][:4] == "3.12"
    assert new["protobuf"][:4] == "3.14"
    assert old["six"] == new["six"]
    assert old["gym"] == "0.26.2"


@pytest.mark.slow
def test_a_requirement_beside_a_release_moves_only_its_own_pin():
    (side,) = resolve([side_named("tensorflow-2.3 numpy==1.18.1")])
    assert side.packages() == catalogue()["tensorflow-2.3"].pins() | {"numpy": "1.18.1"}
