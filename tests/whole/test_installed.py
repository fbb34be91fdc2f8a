"""perfcore as a package, in a clean environment, far from its checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from perfcore.environments.pip_settings import read_pip_settings
from tests.conftest import ROOT, Clone, contents, run_command
from tests.made_up_index import Index, work
from tests.promised import require_promised_keys


def uv(*arguments):
    variables = os.environ | read_pip_settings().uv_variables()
    subprocess.run([find_uv_bin(), "--quiet", "--no-config", *arguments], env=variables, check=True)


class Installation:
    def __init__(self, folder, requirement):
        self.folder = folder
        uv("venv", "--python", sys.executable, folder)
        uv("pip", "install", "--python", folder, requirement)
        (self.package,) = folder.glob("lib/*/site-packages/perfcore")

    def run(self, folder, *arguments, **variables):
        return run_command([self.folder / "bin/perfcore", *arguments], folder, variables)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    clone = Clone(tmp_path_factory.mktemp("source"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone.folder)
    clone.commit()
    return clone


def sources(package):
    return {name: data for name, data in contents(package).items() if "__pycache__" not in name}


@pytest.mark.slow
def test_from_a_git_url_every_file_of_the_package_is_installed(repository, tmp_path):
    installation = Installation(tmp_path / "venv", f"git+{repository.folder.as_uri()}")
    assert sources(installation.package) == sources(repository.folder / "perfcore")
    assert "tensorflow-2.3" in installation.run(tmp_path, "releases").out


@pytest.fixture(scope="module")
def from_a_wheel(repository):
    folder = repository.folder.parent
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, repository.folder)
    return Installation(folder / "my venv", next(folder.glob("*.whl")))


@pytest.mark.slow
def test_from_a_wheel_every_command_gives_its_promised_status_and_keys(
    from_a_wheel, repository, installed, tmp_path
):
    assert sources(from_a_wheel.package) == sources(repository.folder / "perfcore")
    index = Index(tmp_path / "index")
    for version, length in {"1.0": 3000, "2.0": 60000}.items():
        index.add("lib", version, work(length))
    index.add("lib", "1.5", "raise ValueError")
    (tmp_path / "use.py").write_text("import lib\ndef setup(): return lib.work")
    (tmp_path / "program.py").write_text("import lib\nfor _ in range(100): lib.work()")
    own = {"PERFCORE_HOME": str(tmp_path / "home"), "PIP_INDEX_URL": index.url}
    modes = ["-r", installed("baseline")[0], "-b", "fizzbuzz/(python|numpy)/small"]
    for arguments, variables, status, shown in [
        (["list", "-r", "tensorflow-1.15"], {}, 0, "needs tensorflow>=2.1"),
        (["known", "jax-0.4.33"], own, 0, '"fixed_in"'),
        (["releases"], own, 0, "tensorflow-2.3"),
        (["check", "-r", "current", "-b", "filter/cpp/small"], own, 0, '"ok"'),
        (["compare", "lib==1.0", "lib==2.0", "program.py"], own, 1, '"slower"'),
        (["bisect", "lib", "1.0", "2.0", "use.py"], own, 1, '"1.5"'),
        (["explain", "lib==1.0", "use.py", "--no-trials", "--html=flame.html"], own, 0, "Wrote flame.html"),
        (["survey", *modes, "--budget=0.1"], {}, 0, '"measured": 1'),
        (["site"], {}, 0, "index.html"),
    ]:
        done = from_a_wheel.run(tmp_path, *arguments, "--json", **variables)
        assert done.status == status, done.text
        assert shown in done.text, done.text
        require_promised_keys(arguments[0], done.json)
    assert "fizzbuzz" in (tmp_path / "html/control_flow.html").read_text()
    refused = from_a_wheel.run(tmp_path, "run")
    assert refused.status == 2
    assert "no asv.conf.json here" in refused.err
