"""Programs that no Python package index has, from conda-forge."""

import asyncio
import shutil
from pathlib import Path


def install(wanted: str, prefix: str | Path) -> None:
    asyncio.run(_install(wanted, Path(prefix).absolute()))


async def _install(wanted: str, prefix: Path) -> None:
    import rattler

    # Under a fixed name, so that the next attempt sweeps up after one that was killed.
    cache = prefix.with_name(f"{prefix.name}.downloads")
    shutil.rmtree(cache, ignore_errors=True)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [wanted],
            gateway=rattler.Gateway(cache_dir=cache),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache, show_progress=False)
    finally:
        shutil.rmtree(cache, ignore_errors=True)
