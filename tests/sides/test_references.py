"""Addresses, paths and pip's options: the side gets that artefact, and never the index's of its name."""

import os
import shutil
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from perfcore.environments.requirement_files import read_requirements
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.support.errors import PerfcoreError
from tests.made_up_index import Index
from tests.made_up_projects import commit, git, hash_of, package, pyproject, uv, wheel, write


def fork(folder, says, requires=()):
    """A wheel with the name and version of one on the index."""
    shutil.rmtree(folder, ignore_errors=True)
    index = Index(folder)
    index.add("lib", "1.0", f"__version__ = {says!r}", requires)
    return index


def test_a_wheel_is_known_by_its_content_in_every_spelling(here, imported, resolved):
    file = wheel(fork(here / "dist", "first", ["dep"]), "lib", "1.0")
    relative = file.relative_to(here)
    found = imported(f"lib @ {file.as_uri()} plugin==1.0", "lib", "dep", "plugin")
    assert found == {"lib": "first", "dep": "2.0", "plugin": "1.0"}

    write(here, {"a.txt": f"lib @ {file.as_uri()}", "b.txt": f"./{relative}  # ours"})
    spellings = [f"lib@{file.as_uri()}", f"lib@./{relative}", str(file), "requirements=a.txt", "-r b.txt"]
    (key,) = {resolved(each).contents.key for each in spellings}

    fork(here / "dist", "second", ["dep"])
    assert resolved(str(relative)).contents.key != key
    assert imported(str(relative), "lib") == {"lib": "second"}


def test_a_fork_gets_the_dependencies_of_the_release_that_it_is_compared_with(here):
    Index(here).add("plugin", "1.0", requires=["lib"])
    sides = [
        side_named(each, "python=3.11", "use.py:step")
        for each in ("plugin/plugin-1.0-py3-none-any.whl", "plugin==1.0")
    ]
    assert [side.packages()["lib"] for side in resolve(sides)] == ["1.0", "1.0"]


def test_an_address_is_asked_again_unless_it_has_a_hash(here, imported, resolved):
    index = fork(here / "served", "first")
    with index.served() as server:
        url = f"{server.url}/lib/lib-1.0-py3-none-any.whl"
        first = hash_of(index, "lib", "1.0")
        assert imported(url, "lib") == {"lib": "first"}
        fork(here / "served", "second")
        assert imported(f"lib @ {url}", "lib") == {"lib": "second"}
        assert resolved(url).spec.shown_settings()["lib from"] == f"file {hash_of(index, 'lib', '1.0')[:15]}"
        with pytest.raises(PerfcoreError, match=r"(?i)hash mismatch"):
            imported(f"{url}#{first.replace(':', '=')} dep", "lib")


def test_a_git_address_is_known_by_its_commit(here, imported, resolved):
    repository = package(here / "lib", "lib", "old")
    old = commit(repository)
    write(here, {"git.txt": f"-e git+{repository.as_uri()}@main#egg=lib"})
    before = resolved("requirements=git.txt")
    commit(package(repository, "lib", "new"))
    assert imported(f"git+{repository.as_uri()}@main", "lib") == {"lib": "new"}
    assert resolved(f"lib @ git+{repository.as_uri()}@{old}").contents.key == before.contents.key
    assert before.packages() == {"lib": "1.0"}
    assert before.spec.shown_settings()["lib from"] == f"lib@{old[:8]}"


def test_an_address_that_another_package_gives_is_kept(here, imported):
    source = package(here / "source/lib-1.0", "lib", "archive")
    with tarfile.open(here / "lib-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    outer = Index(here / "outer")
    outer.add("top", "1.0", requires=[f"lib @ {(here / 'lib-1.0.tar.gz').as_uri()}"])
    assert imported(str(wheel(outer, "top", "1.0")), "top", "lib") == {"top": "1.0", "lib": "archive"}


def test_a_folder_brings_its_extras_and_commands_and_keeps_its_namesake_out(here, imported, resolved):
    package(here, "lib", "mine", ["plugin"], '[project.optional-dependencies]\nfast = ["dep<2"]')
    write(here, {"sub/dev.txt": "-e .[fast]"})
    assert imported("requirements=sub/dev.txt", "lib", "dep") == {"lib": "mine", "dep": "1.0"}
    with prepare(resolved("-e .[fast]")) as side:
        assert side.environment.packages == {"dep": "1.0", "lib": "1.0", "plugin": "1.0"}
        assert subprocess.check_output("lib-command", env=side.launcher.variables, shell=True) == b"mine\n"
    with pytest.raises(PerfcoreError, match=r"asks for lib==2.0, but also has lib 1.0 from"):
        resolved("project=. lib==2.0")

    module = here / "lib/__init__.py"
    times = module.stat().st_atime_ns, module.stat().st_mtime_ns
    module.write_text(module.read_text().replace("mine", "ours"))
    os.utime(module, ns=times)
    assert imported("./.[fast]", "lib") == {"lib": "ours"}


def test_a_project_without_a_lock_keeps_its_sources_pins_and_groups(here, imported):
    file = wheel(fork(here / "wheels", "ours"), "lib", "1.0").relative_to(here)
    more = '[dependency-groups]\nbench = ["tool"]\ndocs = ["winonly"]\n'
    more += f'[tool.uv.sources]\nlib = {{path = "{file}"}}'
    write(
        here, {"pyproject.toml": pyproject("app", ["lib", "dep==1.0"], f"{more}\n[tool.uv]\npackage = false")}
    )
    write(here, {"use.py": "import tool\ndef step(): pass"})
    found = imported("project=. dep", "lib", "dep", "tool", "winonly")
    assert found == {"lib": "ours", "dep": "1.0", "tool": "2.0"}


def test_an_export_has_its_markers_judged_and_its_hashes_checked(here, public, imported, resolved):
    needs = [
        "dep==1.0; python_version < '3.12'",
        "dep==2.0; python_version >= '3.12'",
        "winonly; os_name == 'nt'",
    ]
    write(here, {"pyproject.toml": pyproject("app", needs)})
    write(here, {"all.txt": uv(here, public, "export")})
    assert imported("requirements=all.txt", "dep", "winonly") == {"dep": "1.0"}

    write(here, {"hashed.txt": f"dep==1.0 \\\n  --hash={hash_of(public, 'dep', '2.0')}"})
    with pytest.raises(PerfcoreError, match=r"(?i)hash mismatch"):
        imported("requirements=hashed.txt")
    assert resolved("requirements=hashed.txt dep==2.0").packages() == {"dep": "2.0"}


def test_constraints_and_further_indexes_are_taken_as_pip_does(here, imported, resolved, monkeypatch):
    own = Index(here / "own")
    own.add("torch", "9.0+cpu", requires=["dep"], day="2021-06-01")
    own.add("torch", "9.0+cu128", day="2021-06-01")
    own.add("lib", "3.0rc1", day="2021-06-01")
    with own.served(login="me:secret-word") as server:
        monkeypatch.setenv("LOGIN", "me:secret-word")
        index = server.url.replace("me:secret-word", "${LOGIN}")
        write(here, {"in/a.txt": f"--extra-index-url {index}\n-c limits.txt\ntorch==9.0+cpu"})
        write(here, {"in/limits.txt": "dep<2\ntool==1.0", "pre.txt": f"--pre --extra-index-url={index}\nlib"})
        assert imported("requirements=in/a.txt", "torch", "dep", "tool") == {"torch": "9.0+cpu", "dep": "1.0"}
        assert resolved("requirements=pre.txt").packages() == {"lib": "3.0rc1"}
    assert resolved("tool -c in/limits.txt").packages() == {"tool": "1.0"}


def test_an_empty_file_does_not_mean_the_running_environment(here):
    write(here, {"none.txt": "# nothing yet"})
    with pytest.raises(PerfcoreError, match="names no package"):
        side_named("requirements=none.txt")


def test_a_rebuilt_wheel_in_a_folder_of_links_gets_another_environment(here, imported):
    write(here, {"links.txt": "--no-index\n--find-links wheels/lib\nlib==1.0"})
    for says in ("first", "second"):
        fork(here / "wheels", says)
        assert imported("requirements=links.txt", "lib") == {"lib": says}


def test_a_file_at_a_revision_has_the_includes_and_wheels_of_that_commit(here, imported):
    write(
        here, {"a@b/all.txt": "-r ../base.txt\n./vendor/lib/lib-1.0-py3-none-any.whl", "base.txt": "dep==1.0"}
    )
    (here / "link.txt").symlink_to("base.txt")
    fork(here / "vendor", "old")
    commit(here)
    write(here, {"base.txt": "dep==2.0"})
    fork(here / "vendor", "new")
    commit(here)
    git(here, "rm", "--quiet", "-r", "vendor")
    assert imported("requirements=a@b/all.txt@HEAD@{1}", "lib", "dep") == {"lib": "old", "dep": "1.0"}
    assert side_named("requirements=link.txt@main~1").environment.requirements == ("dep==1.0",)


@pytest.mark.parametrize(
    ("terms", "text", "said"),
    [
        ("lib@1.0", "", "NAME==VERSION"),
        ("./absent.whl", "", "neither an archive nor"),
        ("'lib @ ftp://localhost/lib.zip'", "", "none of https://"),
        ("requirements=a.txt", "lib @ ./absent.zip", "no such file"),
        ("requirements=a.txt", "-e .", "neither a pyproject.toml nor a setup.py"),
        ("requirements=a.txt", "dep @ ./lib/lib-1.0-py3-none-any.whl", "holds lib, and not dep"),
        ("requirements=a.txt", "--target=elsewhere", "neither a package nor an option"),
        ("requirements=a.txt", "-c absent.txt", "absent.txt cannot be read.*in a.txt"),
        ("requirements=a.txt", "lib ; python_version ~= 'x'", "cannot be evaluated"),
        ("requirements=a.txt@HEAD", "", "FILE@REV in a git repository"),
        ("requirements=a.txt", "".join(f"p{n}==1\n" for n in range(5001)), "limit of 5,000 packages"),
        ("lib groups=test", "", "project=DIR or requirements=LOCK"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_had_is_refused_with_its_cause(here, resolved, terms, text, said):
    Index(write(here, {"a.txt": text})).add("lib", "1.0")
    with pytest.raises(PerfcoreError, match=said):
        resolved(terms)


WORDS = [
    "lib",
    "==1.0",
    " @ ",
    "./",
    "git+",
    "https://",
    "file:",
    "#egg=",
    "[",
    "]",
    " ; ",
    "os_name=='x'",
    "\\\n",
]
WORDS += [
    "-e ",
    "-r ",
    "-c ",
    "-f ",
    "--hash=",
    "sha256:0",
    "--pre",
    "'",
    "\0",
    "\n",
    " ",
    ".whl",
    "${A}",
    "é",
    "%00",
]


@given(st.lists(st.sampled_from(WORDS), max_size=8).map("".join))
@example("-r \0")
@example("-f file:%00")
def test_any_line_is_read_or_refused_clearly(text):
    with suppress(PerfcoreError):
        found = read_requirements(text, VersionedPath(Path("/nowhere/requirements.txt")))
        assert all(each.isprintable() for each in (*found.requirements, *found.constraints))
