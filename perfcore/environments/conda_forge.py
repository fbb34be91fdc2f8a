"""Programs that no Python package index has, from conda-forge."""

import shutil
from pathlib import Path


def install(wanted: str, prefix: str | Path) -> None:
    """Installs what a match specification names into a folder of its own."""
    import asyncio

    import rattler

    prefix = Path(prefix).absolute()
    # Under a fixed name, so that the next attempt sweeps up after one that was killed.
    cache = prefix.with_name(f"{prefix.name}.downloads")
    shutil.rmtree(cache, ignore_errors=True)
    try:
        gateway, machine = rattler.Gateway(cache_dir=cache), rattler.VirtualPackage.detect()
        solving = rattler.solve(["conda-forge"], [wanted], gateway=gateway, virtual_packages=machine)
        records = asyncio.run(solving)
        asyncio.run(rattler.install(records, prefix, cache_dir=cache, show_progress=False))
    finally:
        shutil.rmtree(cache, ignore_errors=True)
