"""Reading pixi.lock and conda-lock.yml with rattler. Only a lock's default environment is used."""

from typing import TYPE_CHECKING

from perfcore.environments.conda_files import CondaFile, CondaPackages
from perfcore.environments.pip_settings import is_mirrored
from perfcore.environments.requirement_files import LARGEST_FILE, read_requirements
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.scratch import scratch_folder

if TYPE_CHECKING:
    from rattler import PypiLockedPackage

USUAL_NAMES = ("pixi.lock", "conda-lock.yml")
# This pattern recognises a conda lock by its contents, so that the file may have any name.
SIGN = r"(?ms)^version: \d+$.*^(environments|metadata):"


def read_conda_lock(file: VersionedPath) -> CondaFile:
    import rattler

    with scratch_folder() as scratch:
        (scratch / "lock.yml").write_text(file.read_text(LARGEST_FILE), encoding="utf-8")
        try:
            environment = rattler.LockFile.from_path(scratch / "lock.yml").default_environment()
        # rattler's exceptions share no base class.
        except Exception as error:
            raise PerfcoreError(f"{file} cannot be read as a conda lock: {error}. Regenerate it.") from None
    here = rattler.Subdir.current()
    platform = None
    if environment:
        platform = next((each for each in environment.platforms() if each.subdir == here), None)
    if not (environment and platform):
        raise PerfcoreError(
            f"{file} has no default environment for {here}. Add that platform, and lock again."
        )
    packages = CondaPackages.of(environment.conda_repodata_records_for_platform(platform) or ())
    specs = tuple(f"{name} {version}" for name, version in packages.versions().items())
    lines = map(_requirement, environment.pypi_packages_for_platform(platform) or ())
    return CondaFile(file, (), specs, read_requirements("\n".join(lines), file), (), packages)


def _requirement(package: "PypiLockedPackage") -> str:
    """Return the package's line in a requirements file."""
    location = package.location.removeprefix("direct+")
    digest = package.hashes and package.hashes.sha256
    if "://" not in location:
        return f"./{location}" if location[:1] not in "./" else location
    if location.startswith("git+"):
        address, _, commit = location.partition("#")
        return f"{package.name} @ {address.partition('?')[0]}@{commit}" if commit else location
    line = f"{package.name}=={package.version}" if is_mirrored(location) else f"{package.name} @ {location}"
    if digest:
        line += f" --hash=sha256:{digest.hex()}"
    return line
