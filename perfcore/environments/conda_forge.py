"""Installing programs from conda-forge when they are not available as Python packages."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from perfcore.environments.pip_settings import read_pip_settings

if TYPE_CHECKING:
    import rattler

_CONNECTION_VARIABLES = ("SSL_CERT_FILE", "HTTP_PROXY", "HTTPS_PROXY")


def install(wanted: str, prefix: str | Path) -> None:
    """Install the package that the conda match spec `wanted` names into a new environment at `prefix`."""
    import asyncio

    import rattler

    prefix = Path(prefix).absolute()
    # The cache has a fixed name, so that the next attempt removes what a killed attempt left.
    cache = prefix.with_name(f"{prefix.name}.downloads")
    shutil.rmtree(cache, ignore_errors=True)
    try:
        client = new_client()
        gateway = rattler.Gateway(cache_dir=cache, client=client)
        machine = rattler.VirtualPackage.detect()
        solving = rattler.solve(["conda-forge"], [wanted], gateway=gateway, virtual_packages=machine)
        records = asyncio.run(solving)
        asyncio.run(rattler.install(records, prefix, cache_dir=cache, show_progress=False, client=client))
    finally:
        shutil.rmtree(cache, ignore_errors=True)


def new_client() -> "rattler.Client":
    """Return a rattler client that retries server errors, and uses the same certificates and proxy as uv."""
    import rattler
    from rattler.networking.middleware import RetryMiddleware

    variables = read_pip_settings().uv_variables()
    with _environment({name: variables[name] for name in _CONNECTION_VARIABLES if name in variables}):
        return rattler.Client([RetryMiddleware()])


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables for the duration of a `with` block.

    This is needed because rattler reads its certificate and proxy settings only from the environment.
    """
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
