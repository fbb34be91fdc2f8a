"""Exact pins: a package's version, the hashes of its files, and where to get them."""

from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version


@dataclass(frozen=True)
class ExactPin:
    """An exact version of a package, and where to get it.

    If `url` is set, the package comes from that file or git commit. Otherwise it comes from `index` if that
    is set, or else from the indexes configured for the side. If there are `hashes`, the downloaded file must
    match one of them. `wheels` holds the names of the wheel files that a lock lists for this version.
    """

    name: str
    version: str
    hashes: tuple[str, ...] = ()
    url: str = ""
    index: str = ""
    wheels: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def requirement(self) -> str:
        # `==` would also take a local build such as 2.13.0+cpu.
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}==={self.version}"

    @property
    def line(self) -> str:
        """The pin as a line of a requirements file, with its hashes."""
        return " ".join([self.requirement, *(f"--hash={each}" for each in self.hashes)])


def same_version(first: str, second: str) -> bool:
    try:
        return first == second or Version(first) == Version(second)
    except InvalidVersion:
        return False
