"""Each kind of lock gives the packages that its own tool would install."""

import io
import json
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from uv import find_uv_bin

from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python
from perfcore.environments.locks import lock_in
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.support.errors import PerfcoreError
from tests.made_up_index import Index, work
from tests.made_up_projects import commit, git, package, pipfile_lock, poetry_lock, pyproject, uv, write

NEEDS = [
    "lib==1.0",
    "dep==1.0; python_version<'3.12'",
    "dep==2.0; python_version>='3.12'",
    "winonly; os_name=='nt'",
]
GROUPS = '[dependency-groups]\ndev = ["tool==1.0"]\ntest = ["pytest==1.0"]\nimages = ["pillow"]'
POETRY = """
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = "^3.9"
lib = "1.0"
dep = [{version = "^1.0", python = "<3.12"}, {version = "^2.0", python = ">=3.12"}]
[tool.poetry.dev-dependencies]
tool = "*"
"""


@pytest.fixture(scope="module")
def locks(public, tmp_path_factory):
    """The files of one project's lock, in each format."""
    folder = write(tmp_path_factory.mktemp("locks"), {"pyproject.toml": pyproject("app", NEEDS, GROUPS)})
    standard = uv(folder, public, "export", "--format=pylock.toml", "--no-dev")
    newest = (folder / "uv.lock").read_text()
    for_windows = "[package.dependencies]\nwinonly = {version = '*', markers = \"os_name == 'nt'\"}"

    def poetry(version):
        markers = ["python_version < '3.12'", "python_version >= '3.12'", "os_name == 'nt'"]
        old, new, windows = (f'markers = "{each}"' * (version == "2.1") for each in markers)
        main = [
            ("dep", "1.0", old),
            ("dep", "2.0", new),
            ("lib", "1.0", for_windows),
            ("winonly", "2.0", windows),
        ]
        packages = [
            *((name, number, "main", more) for name, number, more in main),
            ("tool", "1.0", "dev", ""),
        ]
        return {"poetry.lock": poetry_lock(public, version, packages), "pyproject.toml": POETRY}

    default = {
        "lib": ("1.0", {"index": "own"}),
        "dep": ("1.0", {}),
        "winonly": ("2.0", {"os_name": "== 'nt'"}),
    }
    return {
        "uv": {"uv.lock": newest},
        "uv 0.4": {
            "uv.lock": "".join(each for each in newest.splitlines(True) if not each.startswith("revision"))
        },
        "pylock": {"pylock.toml": standard},
        **{f"poetry {version}": poetry(version) for version in ("1.1", "2.0", "2.1")},
        "pipenv": {"Pipfile.lock": pipfile_lock(public, default, {"tool": ("1.0", {})})},
    }


@pytest.mark.parametrize(
    "kind", ["uv", "uv 0.4", "pylock", "poetry 1.1", "poetry 2.0", "poetry 2.1", "pipenv"]
)
def test_a_lock_is_installed_as_it_stands_however_it_was_saved(
    with_poetry, here, locks, imported, resolved, kind
):
    (name, text), *_ = locks[kind].items()
    write(here, locks[kind])
    assert imported(f"requirements={name}", "lib", "dep", "winonly", "tool") == {"lib": "1.0", "dep": "1.0"}
    key = resolved("project=.", common="").contents.key
    for encoding in ("utf-8-sig", "utf-16"):
        (here / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert resolved(f"requirements={name}").contents.key == key
    if kind != "pylock":
        write(here, {"use.py": "import tool\ndef step(): pass"})
        assert resolved(f"requirements={name}").packages() == {"lib": "1.0", "dep": "1.0", "tool": "1.0"}
    if kind != "pipenv":
        lock = side_named(f"requirements={name}").environment.lock
        assert lock.packages("3.12.1")["dep"].version == "2.0"


def test_an_old_poetry_lock_without_its_project_is_refused(here, locks, resolved):
    write(here, {"old.lock": locks["poetry 1.1"]["poetry.lock"]})
    with pytest.raises(PerfcoreError, match=r"Put its pyproject\.toml beside it"):
        resolved("requirements=old.lock")


def test_the_groups_are_those_that_the_script_needs(here, locks, resolved, imported):
    write(here, locks["uv"] | {"tests/test_a.py": "def test_a(): pass\ndef time_a(): pass"})
    write(here, {"via.py": "import helper\ndef step(): pass", "helper.py": "from tool import x"})
    write(here, {"unlike.py": "def step(): from PIL import Image"})

    def beyond_main(terms, script):
        return set(resolved(f"requirements=uv.lock {terms}", script).packages()) - {"lib", "dep"}

    assert beyond_main("", "tests/test_a.py") == beyond_main("", "tests") == {"pytest"}
    assert beyond_main("", "via.py:step") == {"tool"}
    assert beyond_main("groups=dev,test", "use.py:step") == {"tool", "pytest"}
    assert resolved("requirements=uv.lock tool").packages()["tool"] == "1.0"
    assert imported("requirements=uv.lock", "PIL", "tool", script="unlike.py:step") == {"PIL": "1.0"}
    with pytest.raises(PerfcoreError, match=r"no dependency group or extra named tests. Nearest: test"):
        resolved("requirements=uv.lock groups=tests")


def test_a_term_beside_a_lock_moves_only_what_it_must(here, locks, resolved, imported, capsys):
    write(here, locks["uv"])
    assert resolved("requirements=uv.lock lib==2.0").packages() == {"lib": "2.0", "dep": "1.0"}
    assert "warning" not in capsys.readouterr().err
    assert imported("requirements=uv.lock strict", "lib", "dep") == {"lib": "1.0", "dep": "2.0"}
    assert "move packages of uv.lock: dep 1.0 to 2.0" in capsys.readouterr().err


def test_a_package_comes_from_the_index_that_the_lock_names_and_has_its_hash(here, public, imported):
    private = Index(here / "private")
    private.add("lib", "1.0", "__version__ = 'private'")
    source = f'[package.source]\ntype = "legacy"\nurl = "{private.url}"\nreference = "own"'
    write(here, {"poetry.lock": poetry_lock(private, "2.1", [("lib", "1.0", "main", source)])})
    assert imported("requirements=poetry.lock", "lib") == {"lib": "private"}
    with pytest.raises(PerfcoreError, match=r"(?i)hash mismatch"):
        imported(f"requirements=poetry.lock index={public.url}")


def test_a_locked_version_is_not_its_local_build(here, imported):
    index = Index(here / "index")
    for version in ("1.0", "1.0+cpu"):
        index.add("torch", version)
    write(here, {"Pipfile.lock": pipfile_lock(index, {"torch": ("1.0", {"hashes": []})})})
    assert imported("requirements=Pipfile.lock", "torch") == {"torch": "1.0"}


def test_the_python_is_one_that_the_lock_allows_and_has_wheels_for(here, resolved):
    index = Index(here / "index")
    index.add("lib", "1.0", tag="cp39-none-any")
    write(
        here, {"poetry.lock": poetry_lock(index, "2.1", [("lib", "1.0", "main", "")], python=">=3.8,<3.12")}
    )
    assert resolved("requirements=poetry.lock", common="").contents.python == "3.9"
    write(here, {".python-version": "3.11.2\n"})
    assert resolved("requirements=poetry.lock", common="").contents.python == "3.11"
    write(here, {"poetry.lock": poetry_lock(index, "2.1", [], python="~3.8 || ~3.9")})
    with pytest.raises(PerfcoreError, match=r"is for Python ~3.8 \|\| ~3.9, and not 3.11"):
        resolved("requirements=poetry.lock")


@pytest.mark.slow
def test_each_commit_gets_its_own_lock(perfcore, tmp_path):
    index = Index(tmp_path / "index")
    index.add("lib", "1.0", work(1000))
    write(tmp_path, {".gitignore": "home\nindex", "use.py": "from lib import work"})
    write(tmp_path, {"pyproject.toml": pyproject("app", ["lib"])})
    for version in ("2.0", "3.0"):
        uv(tmp_path, index, "lock", "--upgrade")
        commit(tmp_path)
        index.add("lib", version, work(5000))
    sides = ["project=. commit=HEAD~1", "requirements=uv.lock@HEAD"]
    done = perfcore(
        "compare", *sides, "use.py:work", "--threshold=50%", "--json", PERFCORE_HOME=str(tmp_path / "home")
    )
    assert [done.json[side]["packages"] for side in ("old", "new")] == [{"lib": "1.0"}, {"lib": "2.0"}]
    assert done.status == 1
    assert git(tmp_path, "status", "--porcelain") == ""


def test_a_workspaces_member_gets_the_other_members_and_git_sources_of_its_commit(here, public, imported):
    fork = package(here.parent / "fork", "dep", "locked")
    commit(fork)
    sources = f'[tool.uv.sources]\nlib = {{workspace = true}}\ndep = {{git = "{fork.as_uri()}"}}'
    write(here, {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["parts/*"]'})
    write(here, {"parts/app/pyproject.toml": pyproject("app", ["lib", "dep"], sources)})
    package(here / "parts/lib", "lib", "old")
    subprocess.run([find_uv_bin(), "lock", "--quiet", "--no-cache", "--no-index"], cwd=here, check=True)
    commit(here)
    package(here / "parts/lib", "lib", "new")
    commit(package(fork, "dep", "later"))
    assert imported("project=parts/app commit=HEAD", "lib", "dep") == {"lib": "old", "dep": "locked"}


def test_a_lock_that_its_project_has_outgrown_is_refused(here, locks, resolved):
    write(here, locks["uv"] | {"pyproject.toml": pyproject("app", ["lib", "tool"])})
    with pytest.raises(PerfcoreError, match=r"lacks tool, which the project needs. Run `uv lock`"):
        resolved("project=.")
    assert resolved("project=. tool==2.0").packages() == {"lib": "1.0", "dep": "1.0", "tool": "2.0"}
    write(here, {"pyproject.toml": pyproject("app", ["lib>=2"])})
    with pytest.raises(PerfcoreError, match=r"has lib 1.0, but the project needs lib>=2. Run `uv lock`"):
        resolved("project=.")


def test_a_packages_pinned_requirements_are_its_lock(here, resolved):
    write(package(here, "proj", "mine", ["lib"]), {"requirements.txt": "-e .\nlib==1.0"})
    assert resolved("project=.").packages() == {"lib": "1.0"}


def test_a_lock_of_2000_packages_is_resolved_without_the_index(here, monkeypatch):
    entry = '[[package]]\nname = "p{}"\nversion = "1.0"\ngroups = ["main"]\n'
    metadata = '[metadata]\nlock-version = "2.1"\ncontent-hash = "0"'
    write(here, {"poetry.lock": "".join(map(entry.format, range(2000))) + metadata})
    monkeypatch.delattr(Installer, "_uv")
    (side,) = resolve([side_named("requirements=poetry.lock", "", "use.py:step")])
    assert len(side.packages()) == 2000
    assert len(side.spec.name) < 40
    write(here, {"poetry.lock": "".join(map(entry.format, range(5001))) + metadata})
    with pytest.raises(PerfcoreError, match="past the limit of 5,000 packages"):
        side_named("requirements=poetry.lock")


def conda_channel(folder, packages):
    """`packages` has each one's dependencies and files. A path in place of a file's text makes a link."""
    records = {}
    (folder / "noarch").mkdir(parents=True)
    for (name, version), (files, depends) in packages.items():
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
        records[f"{name}-{version}-0.tar.bz2"] = record = record | {"subdir": "noarch"}
        with tarfile.open(folder / f"noarch/{name}-{version}-0.tar.bz2", "w:bz2") as archive:
            for path, text in {
                **files,
                "info/index.json": json.dumps(record),
                "info/files": "\n".join(files),
            }.items():
                entry = tarfile.TarInfo(path)
                if isinstance(text, Path):
                    entry.type = tarfile.SYMTYPE
                    entry.linkname = str(text)
                entry.size = len(text) if entry.isfile() else 0
                archive.addfile(entry, io.BytesIO(str(text).encode()))
    write(folder, {"noarch/repodata.json": json.dumps({"packages": records})})


def lock_with_rattler(file, packages):
    import rattler

    platform = rattler.LockPlatform(str(rattler.Subdir.current()))
    lock = rattler.LockFile([platform])
    for record in packages.records:
        lock.add_conda_package("default", platform, record)
    lock.to_path(file)


def test_a_conda_environment_gets_condas_builds_and_then_pips(here, resolved):
    site = "lib/python3.11/site-packages"
    metadata = "Metadata-Version: 2.1\nName: lib\nVersion: 1.0"
    lib = {f"{site}/lib/__init__.py": "__version__ = 'conda'", f"{site}/lib-1.0.dist-info/METADATA": metadata}
    ours = find_python("3.11")
    python = {"bin/python": ours, "pyvenv.cfg": f"home = {ours.parent}\ninclude-system-site-packages = false"}
    conda_channel(
        here / "channel", {("python", "3.11.0"): (python, []), ("lib-conda", "1.0"): (lib, ["python"])}
    )
    text = "channels: [./channel]\ndependencies:\n- python=3.11\n- lib-conda=1\n- pip: [plugin]\n"
    text += "variables: {LEVEL: 3.10}"
    (here / "environment.yml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with prepare(resolved("requirements=environment.yml", common="")) as side:
        ask = "import os, lib, plugin; print(lib.__version__, os.environ['LEVEL'])"
        said = subprocess.check_output([side.environment.python, "-c", ask], env=side.launcher.variables)
    assert said == b"conda 3.10\n"
    assert side.environment.packages["lib-conda"] == "1.0"
    lock_with_rattler(here / "pixi.lock", resolved("requirements=environment.yml", common="").contents.conda)
    for terms in ("requirements=pixi.lock", "project=."):
        assert resolved(terms, common="").packages() == {"python": "3.11.0", "lib-conda": "1.0"}
    write(here, {"environment.yml": text.replace("lib-conda=1", "lib-conda=2")})
    with pytest.raises(PerfcoreError, match=r"(?s)cannot be installed on Python 3.11.*lib-conda"):
        resolved("requirements=environment.yml")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("uv.lock", "<<<<<<< HEAD\nversion = 1", "cannot be read as a uv.lock.*`uv lock`"),
        ("uv.lock", "version = 2", "version 2 of its format"),
        ("poetry.lock", "", "cannot be read as a poetry.lock: it lacks 'metadata'"),
        ("pylock.toml", 'lock-version = "1.0"', "created-by"),
        ("Pipfile.lock", '{"_meta": {}, "default": {"a": {"version": "==1\\n--pre"}}}', "has a space"),
        ("Pipfile.lock", '{"_meta": {}, "default": {"a": {"version": "*"}}}', "no exact version of a"),
        ("environment.yml", "name: x", "no list of dependencies"),
        ("environment.yml", "dependencies: [[a]]", "not one line of text"),
        ("environment.yml", "channels: [./none]\ndependencies: [python=2.7]", "3.7 or later"),
        ("pdm.lock", '[metadata]\nlock_version = "4.4"', "--strategy inherit_metadata"),
        ("pixi.lock", "version: 6\nenvironments: 3", "cannot be read as a conda lock"),
        ("pyproject.toml", "[project]", "is not a lock file"),
    ],
)
def test_a_faulty_lock_is_refused_with_its_cause(here, resolved, name, text, said):
    write(here, {name: text})
    with pytest.raises(PerfcoreError, match=said):
        resolved(f"requirements={name}", common="")


@given(st.sampled_from(["pylock", "poetry 2.1", "pipenv", "uv"]), st.data())
def test_a_lock_that_has_lost_a_line_is_read_or_refused_clearly(locks, kind, data):
    (name, text), *_ = locks[kind].items()
    lines = text.splitlines(True)
    del lines[data.draw(st.integers(0, len(lines) - 1))]
    with suppress(PerfcoreError):
        packages = lock_in("".join(lines), VersionedPath(Path("/nowhere", name))).packages("3.11.0")
        assert set(packages) <= {"lib", "dep", "winonly", "tool"}
