"""Resolving a requirement given as a URL or path to the exact archive or commit that it points to."""

import os
import re
from urllib.parse import urlsplit

from perfcore.environments.installer import Installer
from perfcore.environments.pins import ExactPin
from perfcore.environments.references import GIT_ADDRESS, Reference, local_file, wheel_named
from perfcore.environments.resolutions import Resolution
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError


def pinned(reference: Reference, installer: Installer) -> ExactPin:
    """Return a pin to the exact archive or commit that a URL or path points to now.

    If the file or branch changes later, the pin changes too, and so a new environment is built.
    """
    if isinstance(reference.location, VersionedPath):
        url, hashes = local_file(reference.location, reference.hashes)
    else:
        url = reference.location
        hashes = reference.hashes
    git = GIT_ADDRESS.fullmatch(url)
    if hashes and (wheel := wheel_named(urlsplit(url).path)):
        pin = ExactPin(*wheel, hashes, url)
    else:
        is_fixed = bool(hashes or (git and re.fullmatch(r"[0-9a-f]{40,64}", git[2] or "")))
        resolution = Resolution((url, hashes))
        known = resolution.read() if is_fixed else None
        if known:
            pin = ExactPin(*known.popitem(), hashes, url)
        else:
            pin = _resolve_with_uv(reference, url, hashes, installer)
            Resolution((pin.url, pin.hashes)).write({pin.name: pin.version})
    require_name(reference, pin.name)
    return pin


def _resolve_with_uv(
    reference: Reference, url: str, hashes: tuple[str, ...], installer: Installer
) -> ExactPin:
    try:
        (package,) = installer.described([f"{reference.name} @ {url}" if reference.name else url])
    except PerfcoreError as error:
        failed = f"{reference.location} could not be obtained:\n"
        raise error.with_context(failed, "\nCheck that `pip install` accepts it.") from None
    if git := GIT_ADDRESS.fullmatch(url):
        url = f"{git[1]}@{package['vcs']['commit-id']}{git[3] or ''}"
    else:
        hashes = hashes or (f"sha256:{package['archive']['hashes']['sha256']}",)
    return ExactPin(package["name"], package["version"], hashes, url)


def require_name(reference: Reference, found: str) -> None:
    if reference.name not in ("", found):
        raise PerfcoreError(
            f"{reference.location} holds {found}, and not {reference.name}. Correct the name or the address."
        )


def origin_of(pin: ExactPin) -> str:
    """Return a short label, for reports, of the git commit or the file that a package comes from."""
    if git := GIT_ADDRESS.fullmatch(pin.url):
        return f"{os.path.basename(git[1])}@{git[2][:8]}"
    return f"file {pin.hashes[0][:15]}"
