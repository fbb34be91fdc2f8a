"""Files, names and terminals as people have them."""

import codecs
import json
import math
import os
import resource
import subprocess
import sys

import pytest

from perfcore.site.command import site_from
from tests.conftest import contents, on_a_terminal
from tests.made_up import write_run
from tests.made_up_index import Index

SORT = {"time_sort": [[1.5], [], "1"]}
PERFCORE = [sys.executable, "-m", "perfcore"]


def rows_of(site):
    return json.loads((site / "data/history.json").read_text())["rows"]


def test_formats_1_and_2_are_one_history_and_their_folder_is_left_as_it_is(tmp_path):
    desk = tmp_path / "résultats de Zoé/desk"
    environment = "virtualenv-" + "numpy1.2-" * 200
    values = [1.5, None, math.nan, math.inf]
    parameters = [["1", "2", "3", "4"]]
    newer = {"time_sort": [values, parameters, "b"], "time_orphan": [[9.0], [], "a"]}
    write_run(desk, "newer", environment, newer, date=2)
    for date, version in enumerate("ab"):
        older = {"time_sort": {"result": values, "params": parameters}}
        more = {"version": 1, "benchmark_version": {"time_sort": version}}
        write_run(desk, f"older {version}", environment, older, date=date, **more)
    listed = {"version": 2, "time_sort": {"version": "b", "unit": "seconds", "param_names": ["n"]}}
    (desk.parent / "benchmarks.json").write_text(json.dumps(listed))
    before = contents(desk.parent)

    assert site_from(desk.parent, tmp_path / "html")[1] == []
    kinds = [("ok", 1.5), ("failed", None), ("skipped", None), ("infinite", None)]
    assert [(r["commit"], r["standing"], r["status"], r["value"]) for r in rows_of(tmp_path / "html")] == [
        *(("older a", "older version", *kind) for kind in kinds),
        *((commit, "current", *kind) for commit in ("older b", "newer") for kind in kinds),
        ("newer", "removed", "ok", 9.0),
    ]
    assert contents(desk.parent) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_be_saved_as_windows_does(tmp_path, encoding):
    write_run(tmp_path / "results/desk", "aaaa", "plain", SORT, machine="Zoé")
    (tmp_path / "asv.conf.json").write_text('{"project": "Zoé\'s"}')
    for path in tmp_path.rglob("*.json"):
        text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
        path.write_text(text, encoding=encoding, newline="\r\n")
    index, problems = site_from(tmp_path / "results", tmp_path / "html")
    (row,) = rows_of(index.parent)
    assert problems == []
    assert row["machine"] == "Zoé"
    assert row["value"] == 1.5
    assert "Overview · Zoé" in index.read_text()


ACCENT = 'assert "é" == "\\xe9"\n'
FORMS = {
    "setup": f"def setup():\n    {ACCENT}    return int\n",
    "suite": f"def time_step():\n    {ACCENT}",
    "program": f"{ACCENT}print('é')\n",
}


@pytest.mark.parametrize(
    ("form", "saved"),
    [
        ("setup", lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()),
        ("suite", lambda text: f"# coding: cp1252\r\n{text}".encode("cp1252")),
        ("program", lambda text: f"# -*- coding: latin-1 -*-\n{text}".encode("latin-1")),
    ],
)
def test_a_script_is_read_as_python_reads_it_whatever_its_path_or_the_locale(perfcore, tmp_path, form, saved):
    script = tmp_path / "mes données/l'étape 1.py"
    script.parent.mkdir()
    script.write_bytes(saved(FORMS[form]))
    done = perfcore("check", script, "--json", LC_ALL="C", PERFCORE_HOME=str(tmp_path / "à moi"))
    ((name, status),) = [(case["name"], case["status"]) for case in done.json["cases"]]
    assert name.startswith("l'étape 1"), done.text
    assert status == "ok", done.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("numpy", "import numpy\ndef setup(): return numpy.float32"),
        ("random", "import random\nprint(random.random())"),
        ("json", "import json\ndef time_dumps(): json.dumps(1)"),
        ("perfcore", "def setup(): return int"),
        ("asv_runner", "def time_nothing(): pass"),
    ],
)
def test_a_script_may_be_named_like_a_module_that_it_or_perfcore_imports(tmp_path, name, text):
    (tmp_path / f"{name}.py").write_text(text)
    command = [os.path.join(os.path.dirname(sys.executable), "perfcore"), "check", f"{name}.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_local_build_is_the_one_that_is_installed(perfcore, tmp_path):
    index = Index(tmp_path / "index")
    for version in ("2.13.0", "2.13.0+cpu", "2.13.0+cu128"):
        index.add("torch", version)
    (tmp_path / "use.py").write_text("import torch\ndef setup(): raise ValueError(torch.__version__)")
    side = f"torch==2.13.0+cpu index={index.url}"
    done = perfcore("check", "use.py", "-r", side, "--json", PERFCORE_HOME=str(tmp_path / "home"))
    assert done.json["cases"][0]["reason"] == "ValueError: 2.13.0+cpu"


def test_a_table_fits_a_narrow_terminal_in_ascii_and_cuts_no_name(tmp_path):
    script = tmp_path / "a_rather_long_name_for_a_script.py"
    script.write_text("def setup(): return lambda: sum(range(999))")
    command = [*PERFCORE, "compare", "current", "current", script, "--threshold=50%"]
    shown = on_a_terminal(command, 40, tmp_path, LC_ALL="C")
    table = shown[shown.rindex(f"\n{script.stem}\r") :].partition("\r\n\r\n")[0]
    assert shown.isascii()
    assert " us" in table
    assert "\x1b" not in shown
    assert max(map(len, table.splitlines())) <= 40, shown


def test_asvs_colours_go_with_no_color(shared_clone):
    command = [sys.executable, "-m", "asv", "run", "-E", "nonsense"]
    shown = [on_a_terminal(command, 80, shared_clone.folder, TERM="xterm", NO_COLOR=v) for v in ("", "1")]
    assert ["\x1b[" in each for each in shown] == [True, False]


def test_a_reader_that_leaves_early_changes_no_exit_status():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PERFCORE, "list"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode == 0
    assert done.stderr == b""


def sparse(path, size):
    with path.open("wb") as stream:
        stream.truncate(size)


def multiplying(path):
    results = {"time_sort": [None, [list("0123456789")] * 20, "1"]}
    write_run(path.parent, "aaaa", "plain", results)


RESULT = "results/desk/bad.json"
SITE = ["site", "results"]
FLOOD = "import os\nwhile True: os.write(1, bytes(10**6))"


@pytest.mark.parametrize(
    ("name", "make", "arguments", "said"),
    [
        (RESULT, lambda path: sparse(path, 10**11), SITE, "past the limit of 50 MB"),
        (RESULT, lambda path: path.write_text("[" * 10**6), SITE, "nested too deeply"),
        (RESULT, multiplying, SITE, "past the limit of 200,000 values"),
        (RESULT, os.mkfifo, SITE, "not an ordinary file"),
        ("asv.conf.json", lambda path: path.write_text("[" * 10**5), ["site"], "nested too deeply"),
        ("big.py", lambda path: sparse(path, 10**11), ["list", "big.py"], "past the limit of 1 MB"),
        ("pins", lambda path: path.symlink_to("/dev/zero"), ["list", "-r", "requirements=pins"], "ordinary"),
        ("loud.py", lambda path: path.write_text(FLOOD), ["check", "loud.py"], "the limit of 500 MB"),
    ],
)
def test_what_is_past_a_limit_is_refused_within_2_gb_and_20_s_of_processor(
    tmp_path, name, make, arguments, said
):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "results/desk").mkdir(parents=True)
    (tmp_path / "results/desk/machine.json").write_text("{}")
    make(tmp_path / name)
    # OpenBLAS reserves memory for each core.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [*PERFCORE, *arguments], cwd=tmp_path, env=variables, preexec_fn=cap, capture_output=True, text=True
    )
    text = done.stdout + done.stderr
    assert done.returncode == 2, text[-1000:]
    assert said in text, text[-1000:]
    assert "Traceback" not in text, text[-1000:]


@pytest.mark.parametrize(
    "arguments",
    [
        ["list", "-r", "'six;touch planted'"],
        ["list", "-r", "'six$(touch planted)'"],
        ["list", "-r", "--target=planted"],
        ["list", "-r", "commit=--output=planted"],
        ["list", "-r", "'commit=$(touch planted)'"],
        ["run", "-r", "baseline", "--", "--output=planted"],
        ["run", "-r", "baseline", "HEAD..`touch planted`"],
        ["run", "-r", "baseline", "-b", "python/small", "--machine", "../../planted"],
        ["bisect", "six;touch planted", "1", "2"],
    ],
)
def test_a_word_never_reaches_a_shell_or_becomes_an_option(shared_clone, arguments):
    done = shared_clone.perfcore(*arguments)
    assert done.status == 2
    assert "Traceback" not in done.err
    assert list(shared_clone.folder.parent.rglob("planted*")) == []


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_off_linux_list_and_site_work_and_only_windows_cannot_measure(tmp_path, platform):
    """A simulation: what Linux alone has is taken away, once the libraries have chosen their own ways."""
    write_run(tmp_path / "results/desk", "aaaa", "plain", SORT)
    (tmp_path / "own.py").write_text("def step(): sum(range(1000))")
    program = (
        "import os, sys, difflib, filelock, json5, shutil, subprocess, tarfile, tempfile, typer, uuid\n"
        "import asyncio, jinja2, platformdirs, psutil, rich.console, scipy.special, vl_convert, zoneinfo\n"
        "del os.sched_getaffinity, os.sched_setaffinity\n"
        f"sys.platform = {platform!r}\n"
        "sys.modules['fcntl'] = None if sys.platform == 'win32' else sys.modules['fcntl']\n"
        "from perfcore.cli import main; main()"
    )
    outcomes = [
        subprocess.run([sys.executable, "-c", program, *words], cwd=tmp_path, capture_output=True, text=True)
        for words in (["list"], ["site"], ["compare", "current", "current", "own.py:step", "--threshold=90%"])
    ]
    refused = platform == "win32"
    assert [done.returncode for done in outcomes] == [0, 0, 2 * refused], [done.stderr for done in outcomes]
    assert ("Measuring needs Linux or macOS" in outcomes[2].stderr) == refused
