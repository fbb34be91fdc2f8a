"""Projects that build without the network, their repositories, and their locks as each tool writes them."""

import hashlib
import json
import subprocess

from uv import find_uv_bin

BACKEND = """
import os, tomllib, zipfile
def build_wheel(folder, *arguments, **keywords):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name = project["name"]
    stem = f"{name}-{project['version']}"
    needs = list(project.get("dependencies", []))
    for extra, lines in project.get("optional-dependencies", {}).items():
        needs += [f"{line} ; extra == '{extra}'" for line in lines]
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {project['version']}"]
    metadata += [f"Requires-Dist: {each}" for each in needs]
    info = f"{stem}.dist-info"
    with zipfile.ZipFile(os.path.join(folder, f"{stem}-py3-none-any.whl"), "w") as wheel:
        wheel.write(f"{name}/__init__.py")
        wheel.writestr(f"{info}/METADATA", "\\n".join(metadata))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\\n{name}-command = {name}:main")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{stem}-py3-none-any.whl"
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def pyproject(name, needs=(), more=""):
    head = f'[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = ">=3.9"\n'
    return f"{head}dependencies = {json.dumps(list(needs))}\n{more}\n"


def package(folder, name, says, needs=(), more=""):
    """A package of version 1.0, whose `__version__` is what it `says`."""
    code = f"__version__ = {says!r}\ndef main(): print(__version__)"
    files = {"pyproject.toml": pyproject(name, needs, more) + BUILD_SYSTEM, "backend.py": BACKEND}
    return write(folder, files | {f"{name}/__init__.py": code})


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *map(str, arguments)], cwd=folder, text=True).strip()


def commit(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=A commit")
    return git(folder, "rev-parse", "HEAD")


def uv(folder, index, *arguments):
    options = ["--quiet", "--no-cache", "--offline", "--default-index", index.url]
    return subprocess.check_output([find_uv_bin(), *arguments, *options], cwd=folder, text=True)


def wheel(index, name, version):
    return next((index.folder / name).glob(f"*-{version}-*.whl"))


def hash_of(index, name, version):
    return "sha256:" + hashlib.sha256(wheel(index, name, version).read_bytes()).hexdigest()


def poetry_lock(index, version, packages, python="^3.9"):
    """`packages` has each one's name, version, group and further lines."""
    entries = []
    listed = {}
    usual = 'optional = false\npython-versions = "*"\n'
    for name, number, group, more in packages:
        file = f'{{file = "{wheel(index, name, number).name}", hash = "{hash_of(index, name, number)}"}}'
        listed.setdefault(name, []).append(file)
        own = {
            "1.1": f'category = "{group}"',
            "2.0": f"files = [{file}]",
            "2.1": f'groups = ["{group}"]\nfiles = [{file}]',
        }
        entries.append(f'[[package]]\nname = "{name}"\nversion = "{number}"\n{usual}{own[version]}\n{more}\n')
    metadata = f'[metadata]\nlock-version = "{version}"\npython-versions = "{python}"\ncontent-hash = "0"\n'
    files = "".join(f"{name} = [{', '.join(each)}]\n" for name, each in listed.items())
    return "\n".join([*entries, metadata, f"[metadata.files]\n{files}" * (version == "1.1")])


def pipfile_lock(index, default, develop=None, python="3.11"):
    """Each category has, by name, a package's version and its further keys."""

    def category(packages):
        return {
            name: {"hashes": [hash_of(index, name, version)], "version": f"=={version}", **more}
            for name, (version, more) in (packages or {}).items()
        }

    sources = [{"name": "own", "url": index.url, "verify_ssl": True}]
    meta = {"pipfile-spec": 6, "requires": {"python_version": python}, "sources": sources}
    return json.dumps({"_meta": meta, "default": category(default), "develop": category(develop)}, indent=4)
