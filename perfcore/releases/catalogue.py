"""The catalogue of framework releases. Each entry has a framework version, a Python version and a lock."""

import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import parse_pins
from perfcore.releases.frameworks import FRAMEWORKS, SPELLINGS, build_here, excluded_beside, local_cpu_build
from perfcore.support.errors import PerfcoreError, nearest
from perfcore.support.ordering import name_order

FOLDER = Path(__file__).parent

# Every lock gets these, whatever its date: the runner that asv starts, and the interface of the LAC
# workload's environment.
ADDITIONS = ("asv-runner==0.3.2", "gym==0.26.2")
# A lock uses the packages available this long after its release, because some packages, such as Keras, come
# out alongside the framework.
SHORTLY = timedelta(days=7)


@dataclass(frozen=True)
class Release:
    """A framework release in the catalogue, such as tensorflow-2.3, with the Python version that it runs on.

    `extras` are additional packages that the built-in benchmarks need on this release.
    """

    name: str
    requirement: str
    python: str
    date: date
    extras: tuple[str, ...] = ()
    folder: Path = FOLDER

    @property
    def framework(self) -> str:
        return self.name.partition("-")[0]

    @property
    def distribution(self) -> str:
        return self.requirement.partition("==")[0]

    @property
    def version(self) -> str:
        return self.requirement.partition("==")[2]

    @property
    def lock_path(self) -> Path:
        return self.folder / "locks" / f"{self.name}.txt"

    def pins(self) -> dict[str, str]:
        try:
            return parse_pins(self.lock_path.read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise PerfcoreError(f"{self.name} has no lock. Run `perfcore releases lock`.") from None

    def recipe(self, device: str = "cpu") -> Recipe:
        pins = self.pins()
        on_cpu = device == "cpu"
        framework = FRAMEWORKS.get(self.framework)
        for_gpu = framework.gpu_requirement if framework else None
        distribution = build_here(self.distribution)
        requirement = for_gpu(self.version) if for_gpu and not on_cpu else f"{distribution}=={self.version}"
        return Recipe(
            name=self.name if on_cpu else f"{self.name}-{device}",
            python=self.python,
            requirements=(requirement, "numpy", "setuptools", *ADDITIONS, *self.extras),
            constraints=tuple(f"{name}=={version}" for name, version in pins.items()),
            exclude=excluded_beside(distribution) if on_cpu else (),
            cpu_build=local_cpu_build(pins) if on_cpu else "",
        )


def read(folder: Path) -> dict[str, Release]:
    entries = tomllib.loads((folder / "catalogue.toml").read_text(encoding="utf-8"))["releases"]
    releases = {}
    for name in sorted(entries, key=name_order):
        entry = entries[name]
        extras = tuple(entry.get("extras", ()))
        releases[name] = Release(name, entry["requirement"], entry["python"], entry["date"], extras, folder)
    return releases


@cache
def catalogue() -> dict[str, Release]:
    return read(FOLDER)


def releases_of(framework: str) -> list[Release]:
    return [release for release in catalogue().values() if release.framework == framework]


def last_release_for(newest: str) -> Release:
    """Return the catalogue's last release of the framework in a name such as `torch-nightly`."""
    return releases_of(newest.partition("-")[0])[-1]


def release_near(framework: str, version: str) -> Release | None:
    """Return the catalogue entry for this exact version, or else for its minor version, or else None."""
    minor = ".".join(version.split(".")[:2])
    return catalogue().get(f"{framework}-{version}") or catalogue().get(f"{framework}-{minor}")


def default_releases() -> list[Release]:
    """Return the releases that are measured when the user names none."""
    return [
        releases_of(name)[-1] if minor == "latest" else catalogue()[f"{name}-{minor}"]
        for name, framework in FRAMEWORKS.items()
        for minor in framework.defaults
    ]


def releases_named(word: str) -> list[Release]:
    """Return the releases that a word selects: a release's name, `all`, or a group such as `torch-all`."""
    known = {name: [release] for name, release in catalogue().items()}
    known |= {f"{framework}-all": releases_of(framework) for framework in SPELLINGS.values()}
    known["all"] = list(catalogue().values())
    if word not in known:
        raise PerfcoreError(
            f"There is no release named {word!r}. {nearest(word, known)} `perfcore releases` lists them all."
        )
    return known[word]
