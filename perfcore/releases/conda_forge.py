"""Programs that no Python package index has, from conda-forge."""

import asyncio
import tempfile
from pathlib import Path


def install(wanted: str, prefix: str | Path) -> None:
    asyncio.run(_install(wanted, Path(prefix).absolute()))


async def _install(wanted: str, prefix: Path) -> None:
    import rattler

    with tempfile.TemporaryDirectory(dir=prefix.parent) as cache:
        records = await rattler.solve(
            ["conda-forge"],
            [wanted],
            gateway=rattler.Gateway(cache_dir=Path(cache)),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(cache), show_progress=False)
