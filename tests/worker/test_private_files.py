"""Every run starts from the user's files and leaves them alone, under an overlay and in a copy."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest

from perfcore.support.files import home
from tests.conftest import contents, run_command
from tests.made_up_projects import commit, git, write
from tools.fidelity import damage_after_a_run, planted_inputs

QUICK = ["--threshold=300%", "--json"]
# Root mounts an overlay directly, and anyone else in a user namespace.
AS_ANOTHER_USER = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
MEANS = {"overlay": ([], ""), "overlay of a user": (AS_ANOTHER_USER, ""), "copy": ([], "1")}


def allows_overlays():
    return shutil.which("unshare") and subprocess.run(["unshare", "-Urm", "true"]).returncode == 0


@pytest.fixture(params=["overlay of a user", "copy", pytest.param("overlay", marks=pytest.mark.slow)])
def means(request):
    if request.param != "copy" and not allows_overlays():
        pytest.skip("this system allows no overlay")
    return request.param


@pytest.fixture
def folder(tmp_path):
    """The user's working folder. Its name has what separates the options of a mount."""
    return write(tmp_path / "work: a, é", {"notes.txt": "mine", "data/a.txt": "a", "data/b.txt": "b"})


@pytest.fixture
def compared(means, folder, tmp_path, monkeypatch):
    """Compares a script with itself, and checks that the folder is as it was."""
    prefix, no_overlay = MEANS[means]
    (tmp_path / "home").mkdir()
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    variables = {
        "PERFCORE_NO_OVERLAY": no_overlay,
        "HOME": str(tmp_path / "home"),
        "PERFCORE_HOME": str(home()),
    }

    def run(code, *options, name="job.py", is_small=True):
        write(folder, {name: textwrap.dedent(code)})
        before = contents(folder) if is_small else None
        command = [*prefix, sys.executable, "-m", "perfcore", "compare", "", "NEW=1", name, *QUICK, *options]
        done = run_command(command, folder, variables)
        assert not is_small or contents(folder) == before
        return done

    return run


def verdict(done):
    (case,) = done.json["cases"]
    return case["reason"] if case["verdict"] == "failed" else case["verdict"]


def test_each_run_of_a_program_finds_the_files_as_they_were(compared, means):
    done = compared(f"""
        import os, shutil, tempfile
        from pathlib import Path
        assert ("/mirror/" in os.getcwd()) == {means == "copy"}
        assert sorted(os.listdir()) == ["data", "job.py", "notes.txt"], os.listdir()
        assert Path("notes.txt").read_text() == "mine"
        assert sorted(os.listdir("data")) == ["a.txt", "b.txt"]
        with open(Path(__file__).with_name("notes.txt"), "a") as notes:
            notes.write(" and more")
        shutil.rmtree("data")
        os.makedirs("out/deep")
        Path("out/deep/model.bin").write_text("weights")
        os.mkdir(os.path.join(tempfile.gettempdir(), "cache"))
    """)
    assert verdict(done) == "same"
    assert {"notes.txt", "data", "out/deep/model.bin"} <= set(done.json["written"])


def test_each_fork_finds_what_the_import_wrote_and_nothing_of_another_forks(compared):
    done = compared("""
        from pathlib import Path
        with open("notes.txt", "a") as notes:
            notes.write(", imported")
        def setup():
            assert Path("notes.txt").read_text() == "mine, imported"
            Path("notes.txt").write_text("set up")
            return lambda: Path("step.txt").write_text("called")
    """)
    assert verdict(done) == "same"
    assert done.json["cases"][0]["plain"] is False


def test_a_folder_that_was_there_can_be_renamed(compared):
    assert verdict(compared("import os\nos.rename('data', 'old data')")) == "same"


def test_a_large_data_set_is_not_copied(compared, folder):
    with (folder / "huge.bin").open("wb") as huge:
        huge.truncate(10**10)
    done = compared(
        """
        import os
        assert open("huge.bin", "rb").read(3) == bytes(3)
        assert os.stat("huge.bin").st_blocks < 1000
        """,
        is_small=False,
    )
    assert verdict(done) == "same"


def test_a_file_that_is_too_large_to_copy_ahead_is_still_protected(compared, folder):
    with (folder / "large.bin").open("wb") as large:
        large.truncate(101_000_000)
    done = compared(
        """
        with open("large.bin", "r+b") as large:
            assert large.read(1) == bytes(1)
            large.write(b"x")
            large.seek(0)
            large.write(b"x")
        """,
        is_small=False,
    )
    assert verdict(done) == "same"
    with (folder / "large.bin").open("rb") as large:
        assert large.read(2) == bytes(2)


@pytest.mark.slow
def test_a_large_file_that_is_moved_and_then_written_is_still_protected(compared, folder):
    with (folder / "large.bin").open("wb") as large:
        large.truncate(101_000_000)
    code = "import os\nos.rename('large.bin', 'old.bin')\nos.truncate('old.bin', 0)"
    assert compared(code, is_small=False).json["cases"][0]["verdict"] != "failed"
    assert (folder / "large.bin").stat().st_size == 101_000_000


def test_another_program_changes_neither_a_large_file_nor_the_repository(compared, folder, means):
    # The system call that gives Landlock's version.
    if means == "copy" and ctypes.CDLL(None).syscall(444, None, 0, 1) < 3:
        pytest.skip("this system has no Landlock")
    head = commit(folder)
    with (folder / "large.bin").open("wb") as large:
        large.truncate(101_000_000)
    command = "git tag made; echo lost > large.bin"
    compared(f"import subprocess\nsubprocess.run({command!r}, shell=True)", is_small=False)
    assert (folder / "large.bin").stat().st_size == 101_000_000
    assert git(folder, "tag", "--points-at", head) == ""


def test_a_folder_that_a_link_leads_to_is_protected_too(compared, folder, tmp_path):
    elsewhere = write(tmp_path / "elsewhere", {"model.txt": "mine"})
    (folder / "outputs").symlink_to(elsewhere)
    code = "assert open('outputs/model.txt').read() == 'mine'\nopen('outputs/model.txt', 'w').write('lost')"
    assert compared(code).status == 0
    assert (elsewhere / "model.txt").read_text() == "mine"


def test_a_full_path_into_the_folder_changes_nothing(compared, folder, means):
    done = compared(f"open({str(folder / 'notes.txt')!r}, 'w').write('lost')")
    if means == "copy":
        assert "Give that path relative to the working folder" in done.json["cases"][0]["traceback"]
    else:
        assert verdict(done) == "same"


def test_a_traceback_names_the_users_own_file(compared, folder):
    (case,) = compared("raise ValueError('boom')").json["cases"]
    assert f'File "{folder}/job.py", line 1' in case["traceback"]


def test_the_modules_beside_a_program_are_compiled_once(compared, folder, tmp_path):
    write(folder, {"helper.py": "x = 1"})
    done = compared(f"""
        import importlib.util, os
        is_compiled = os.path.exists(importlib.util.cache_from_source(os.path.abspath("helper.py")))
        import helper
        print(is_compiled, file=open({str(tmp_path / "seen")!r}, "a"))
    """)
    first_of_each_side = (seen := (tmp_path / "seen").read_text().split())[:2]
    later = seen[2:]
    assert first_of_each_side == ["False", "False"]
    assert set(later) == {"True"}
    assert "seen. That is outside the protected folders" in done.json["cases"][0]["warnings"][0]


@pytest.mark.slow
def test_a_cache_in_the_home_folder_never_gives_a_verdict_on_runs_that_skip_the_work(
    compared, means, tmp_path
):
    done = compared("""
        import os, time
        try:
            open(os.path.expanduser("~/answer")).read()
        except FileNotFoundError:
            time.sleep(0.5)
            open(os.path.expanduser("~/answer"), "w").write("42")
    """)
    (case,) = done.json["cases"]
    if means == "copy":
        assert done.status == 2
        assert case["verdict"] == "inconclusive"
        assert "later runs find the first one's" in case["reason"]
    else:
        assert case["old_seconds"] > 0.5
        assert list((tmp_path / "home").iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("no_overlay", ["", "1"], ids=["overlay", "copy"])
def test_a_kill_leaves_the_folder_as_it_was_and_no_temporary_file(number, no_overlay):
    planted = planted_inputs()["restores_a_file"]
    damage = damage_after_a_run(planted, number, 2, PERFCORE_NO_OVERLAY=no_overlay)
    # Tests beside this one use shared memory too.
    assert [each for each in damage if not each.startswith("/dev/shm")] == []


def test_permissions_apply_under_an_overlay_of_a_user(folder):
    if not allows_overlays():
        pytest.skip("this system allows no overlay")
    write(
        folder,
        {"job.py": "import os\ndef step(): assert not os.access('notes.txt', os.W_OK, effective_ids=True)"},
    )
    os.chmod(folder / "notes.txt", 0o444)
    done = run_command(
        [*AS_ANOTHER_USER, sys.executable, "-m", "perfcore", "check", "job.py:step"], folder, {}
    )
    assert done.status == 0, done.text
