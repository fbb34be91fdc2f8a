"""A project gets the names, versions and sources that its own tool installs. That tool is the oracle.

Every package says which index it is from. The public index has a later namesake of each private one.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from urllib.request import urlopen

import pytest
from pip._internal.models.index import PyPI
from uv import find_uv_bin

from perfcore.environments.pip_settings import PipSettings
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store
from perfcore.sides.terms import side_named
from perfcore.support.errors import Outage, PerfcoreError
from tests.made_up_index import Index
from tests.made_up_projects import commit, git, package, pyproject, write
from tests.sides.conftest import ASK

MODULES = ("priv", "inner", "torch", "lib", "dep", "near")
LOGIN = "ann:made-up-password"
OFFERS = {
    "public": ["priv 9.0", "inner 9.0", "torch 1.0", "lib 1.0", "lib 2.0", "dep 1.0", "dep 2.0", "near 9.0"],
    "private": ["priv 1.0", "priv 1.1", "inner 1.0", "lib 1.0"],
    "guarded": ["priv 1.0", "inner 1.0"],
    "cpu": ["torch 1.0", "dep 1.0"],
    "gpu": ["torch 1.0"],
}


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    with ExitStack() as servers:
        found = {}
        for name, offers in OFFERS.items():
            index = Index(tmp_path_factory.mktemp(name))
            for package_name, version in map(str.split, offers):
                needs = ["inner"] if package_name == "priv" else []
                index.add(package_name, version, f"__version__ = '{version} from {name}'", needs)
            server = servers.enter_context(index.served(login=LOGIN if name == "guarded" else None))
            found[name] = server.url.replace(f"{LOGIN}@", "")
        yield found


@pytest.fixture
def project(here, urls, monkeypatch, tmp_path):
    """Writes files, in which PUBLIC and the like stand for the indexes' addresses."""
    settings = PipSettings(index=urls["public"])
    monkeypatch.setattr("perfcore.environments.installer.read_pip_settings", lambda: settings)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "configuration"))
    package(tmp_path / "near", "near", "1.0 from the folder")

    def make(files):
        for name, url in urls.items():
            files = {path: text.replace(name.upper(), url) for path, text in files.items()}
        return write(here, files)

    return make


@pytest.fixture
def oracle(tmp_path, urls):
    """Runs a tool's commands with an empty environment active, and returns what they have installed."""
    environment = tmp_path / "oracle"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)

    def run(*commands, **more):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
        variables |= {"VIRTUAL_ENV": str(environment), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": urls["public"], **more}
        for command in commands:
            done = subprocess.run(command, env=variables, capture_output=True, text=True)
            assert not done.returncode, done.stdout + done.stderr
        asked = [environment / "bin/python", "-I", "-c", ASK, *MODULES]
        return json.loads(subprocess.check_output(asked))

    return run


def index(name, *lines):
    return "\n".join(["[[tool.uv.index]]", f'name = "{name}"', f'url = "{name.upper()}"', *lines, ""])


EXPLICIT = "explicit = true"
BUILDS = index("cpu", EXPLICIT) + index("gpu", EXPLICIT)
SOURCES = "[tool.uv.sources]\n"
BY_EXTRA = """
[project.optional-dependencies]
cpu = ["torch"]
gpu = ["torch"]
[tool.uv]
conflicts = [[{extra = "cpu"}, {extra = "gpu"}]]
[tool.uv.sources]
torch = [{index = "cpu", extra = "cpu"}, {index = "gpu", extra = "gpu"}]
"""
BY_MARKER = """
torch = [{index = "cpu", marker = "os_name == 'nt'"}, {index = "gpu", marker = "os_name != 'nt'"}]
"""
BY_GROUP = '[dependency-groups]\nfast = ["torch"]\n' + SOURCES + 'torch = [{index = "gpu", group = "fast"}]\n'
# For each project: its dependencies, the rest of its pyproject.toml, what uv is asked for, and other files.
UV_PROJECTS = {
    "an index that comes first": (["priv", "dep"], index("private"), "", {}),
    "an explicit index": (["torch", "dep"], SOURCES + 'torch = {index = "cpu"}\n' + BUILDS, "", {}),
    "a source by marker": (["torch"], SOURCES + BY_MARKER + BUILDS, "", {}),
    "a source by the first extra": ([], BY_EXTRA + BUILDS, "--extra=cpu", {}),
    "a source by the second extra": ([], BY_EXTRA + BUILDS, "--extra=gpu", {}),
    "a source by group": (["dep"], BY_GROUP + BUILDS, "--group=fast", {}),
    "an index with a login": (["priv"], index("guarded"), "", {}),
    "an override": (["lib"], '[tool.uv]\noverride-dependencies = ["lib==1.0"]', "", {}),
    "a folder outside": (["near"], SOURCES + 'near = {path = "../near"}', "", {}),
    "an index in uv.toml": (["priv"], "", "", {"uv.toml": 'extra-index-url = ["PRIVATE"]'}),
    "an index of the user's": (
        ["priv"],
        "",
        "",
        {"../configuration/uv/uv.toml": '[[index]]\nurl = "PRIVATE"'},
    ),
}


@pytest.mark.parametrize("name", UV_PROJECTS)
def test_a_uv_project_with_its_lock_and_without(project, oracle, imported, urls, monkeypatch, name):
    needs, more, option, files = UV_PROJECTS[name]
    for part, value in zip(("USERNAME", "PASSWORD"), LOGIN.split(":"), strict=True):
        monkeypatch.setenv(f"UV_INDEX_GUARDED_{part}", value)
    folder = project({"pyproject.toml": pyproject("app", needs, more), **files})
    terms = "project=." + (f" groups={option.partition('=')[2]}" if option else "")
    without_lock = imported(terms, *MODULES)
    assert not (folder / "uv.lock").exists()
    expected = oracle([find_uv_bin(), "sync", "--active", *option.split()], UV_DEFAULT_INDEX=urls["public"])
    assert expected
    assert without_lock == expected
    assert imported(terms, *MODULES) == expected


def test_a_term_beside_a_project_keeps_each_package_on_its_index(project, imported):
    more = SOURCES + 'torch = {index = "cpu"}\n' + index("private") + BUILDS
    project({"pyproject.toml": pyproject("app", ["priv", "torch"], more)})
    found = imported("project=. priv<1.1 torch>=1 dep", *MODULES)
    private = {"priv": "1.0 from private", "inner": "1.0 from private"}
    assert found == private | {"torch": "1.0 from cpu", "dep": "2.0 from public"}
    with pytest.raises(PerfcoreError, match="cannot be installed"):
        imported("project=. priv==9.0")


def test_a_folder_that_is_named_as_a_package_keeps_its_sources(project, imported, urls):
    folder = project({}) / "mine"
    package(folder, "lib", "mine", ["priv"], index("private").replace("PRIVATE", urls["private"]))
    assert imported("./mine", "lib", "priv") == {"lib": "mine", "priv": "1.1 from private"}


def test_an_index_that_refuses_the_login_stops_a_uv_project(project, resolved, tmp_path):
    with Index(tmp_path).served(login=LOGIN) as server:
        more = index("guarded").replace("GUARDED", server.url.replace(LOGIN, "ann:outdated"))
        project({"pyproject.toml": pyproject("app", ["priv"], more)})
        with pytest.raises(Outage, match="401 Unauthorized"):
            resolved("project=.")


def source(name, priority):
    return f'[[tool.poetry.source]]\nname = "{name}"\nurl = "{name.upper()}"\npriority = "{priority}"\n'


POETRY_PROJECTS = {
    "an explicit source": 'torch = {version = "*", source = "cpu"}\ndep = "*"\n' + source("cpu", "explicit"),
    "a supplemental source": 'lib = "1.0"\n' + source("private", "supplemental"),
    "a source with a login": 'priv = {version = "*", source = "guarded"}\n' + source("guarded", "explicit"),
    "a source by platform": 'torch = [{version = "*", platform = "darwin", source = "cpu"}, '
    '{version = "*", platform = "linux", source = "gpu"}]\n'
    + source("cpu", "explicit")
    + source("gpu", "explicit"),
}


def as_from_poetry_1(lock):
    """The lock in version 2.0 of its format, which has no groups and no markers."""
    lines = (line for line in lock.splitlines(True) if not line.startswith(("groups = ", "markers = ")))
    return "".join(lines).replace('lock-version = "2.1"', 'lock-version = "2.0"')


@pytest.mark.slow
@pytest.mark.parametrize("name", POETRY_PROJECTS)
def test_a_poetry_project_with_each_lock_and_without(
    with_poetry, poetry, project, oracle, imported, monkeypatch, name
):
    for part, value in zip(("USERNAME", "PASSWORD"), LOGIN.split(":"), strict=True):
        monkeypatch.setenv(f"POETRY_HTTP_BASIC_GUARDED_{part}", value)
    head = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\n'
    folder = project({"pyproject.toml": head + POETRY_PROJECTS[name] + source("public", "primary")})
    found = [imported("project=.", *MODULES)]
    expected = oracle([poetry.python, "-m", "poetry", "install"], POETRY_KEYRING_ENABLED="false")
    found.append(imported("project=.", *MODULES))
    write(folder, {"poetry.lock": as_from_poetry_1((folder / "poetry.lock").read_text())})
    assert expected
    assert [*found, imported("project=.", *MODULES)] == [expected] * 3


@pytest.fixture(scope="module")
def tools():
    """The folder with the commands of Pipenv and PDM."""
    recipe = Recipe("lock tools", "3.11", ("pipenv==2026.20.3", "pdm==2.29.4", "hishel==1.4.0"), custom=True)
    with Store().use(recipe) as environment:
        yield environment.python.parent


@pytest.mark.slow
@pytest.mark.parametrize("packages", ['lib = {version = "*", index = "private"}', 'lib = "*"\ndep = "<2"'])
def test_a_pipenv_project(tools, project, oracle, imported, packages):
    sources = "".join(f'[[source]]\nname = "{n}"\nurl = "{n.upper()}"\n' for n in ("public", "private"))
    project({"Pipfile": f"{sources}[packages]\n{packages}\n"})
    expected = oracle([tools / "pipenv", "lock"], [tools / "pipenv", "sync"])
    assert expected
    assert imported("project=.", *MODULES) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("option", "terms"), [("--prod", ""), ("-Gfast", "groups=fast")])
def test_a_pdm_project(tools, project, oracle, imported, resolved, option, terms):
    more = '[dependency-groups]\nfast = ["dep<2"]\n[tool.pdm]\ndistribution = false\n'
    more += '[[tool.pdm.source]]\nname = "pypi"\nurl = "PUBLIC"\n'
    more += '[[tool.pdm.source]]\nname = "private"\nurl = "PRIVATE"\ninclude_packages = ["priv", "inner"]\n'
    project({"pyproject.toml": pyproject("app", ["priv", "torch; os_name == 'nt'"], more)})
    with pytest.raises(PerfcoreError, match="Run `pdm lock`"):
        resolved("project=.")
    expected = oracle(
        [tools / "pdm", "lock", "-G:all"], [tools / "pdm", "sync", option], PDM_CHECK_UPDATE="0"
    )
    assert expected
    assert imported(f"project=. {terms}", *MODULES) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "--index-url PRIVATE\npriv",
        "--extra-index-url PRIVATE\npriv<2",
        "-c limits.txt\nlib\ndep; os_name == 'nt'",
        "../near\ndep",
    ],
)
def test_a_requirements_file(project, oracle, imported, tmp_path, text):
    project({"requirements.txt": text, "limits.txt": "lib<2"})
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "oracle/bin/python"]
    expected = oracle([*pip, "install", "-r", "requirements.txt"])
    assert expected
    assert imported("requirements=requirements.txt", *MODULES) == expected


def test_a_standard_lock_without_an_index_takes_public_files_from_the_mirror(
    project, imported, urls, monkeypatch
):
    name = "lib-1.0-py3-none-any.whl"
    with urlopen(f"{urls['public']}/lib/{name}") as file:
        digest = sha256(file.read()).hexdigest()
    url = f"https://{PyPI.file_storage_domain}/packages/{name}"
    entry = f'name = "lib"\nversion = "1.0"\nwheels = [{{url = "{url}", hashes = {{sha256 = "{digest}"}}}}]'
    project({"pylock.toml": f'lock-version = "1.0"\ncreated-by = "pip"\n[[packages]]\n{entry}'})
    monkeypatch.setattr(
        "perfcore.environments.pip_settings.read_pip_settings", lambda: PipSettings(urls["public"])
    )
    assert imported("project=.", "lib") == {"lib": "1.0 from public"}


def test_what_would_give_another_environment_than_the_commits_is_refused(here, resolved):
    write(package(here, "proj", "mine"), {"requirements.txt": "-f wheels\nlib==1.0\n--target=elsewhere"})
    with pytest.raises(PerfcoreError, match="neither a package nor an option"):
        resolved("project=.")

    write(here, {"requirements.txt": "./wheels/lib/lib-1.0-py3-none-any.whl"})
    commit(here)
    Index(here / "wheels").add("lib", "1.0")
    assert resolved("project=. commit=HEAD").packages() == {"lib": "1.0"}
    commit(here)
    with pytest.raises(PerfcoreError, match="no such file"):
        resolved("project=. commit=HEAD~1")

    Path("vendored").mkdir()
    git(here, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendored")
    commit(here)
    with pytest.raises(PerfcoreError, match="The submodule vendored is empty"):
        resolved("project=. commit=HEAD")
    git(here, "config", "submodule.vendored.update", "none")
    assert resolved("project=. commit=HEAD").packages() == {"lib": "1.0"}


def test_a_revision_is_not_taken_for_a_package(here, resolved):
    commit(here)
    git(here, "branch", "lib")
    for word in ("main", "lib"):
        assert side_named(word).project.commit == git(here, "rev-parse", "HEAD")
    with pytest.raises(PerfcoreError, match="'master' is not a commit"):
        side_named("master")
    assert resolved("lib>=0").packages() == {"lib": "2.0"}
