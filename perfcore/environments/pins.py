"""One package exactly: its version, the files that it may come from, and where they are."""

from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version


@dataclass(frozen=True)
class ExactPin:
    """A package from the file or commit at `url`, or else from `index`, or else from the side's own indexes.

    Its file must have one of the `hashes`, if there are any. `wheels` are the file names that a lock lists.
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
        """Its line in a requirements file."""
        return " ".join([self.requirement, *(f"--hash={each}" for each in self.hashes)])


def same_version(first: str, second: str) -> bool:
    try:
        return first == second or Version(first) == Version(second)
    except InvalidVersion:
        return False
