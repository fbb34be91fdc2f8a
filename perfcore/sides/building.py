"""Building several commits of a project in parallel, before any of them is measured."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace

import psutil

from perfcore.environments.installer import Installer
from perfcore.environments.uv_process import RunningInstallers
from perfcore.sides.asv_projects import built_project
from perfcore.sides.locked import with_project_lock
from perfcore.sides.pythons import fixed_python, for_side, on_its_python, resolver
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.progress import bar
from perfcore.worker.system import usable_cores

# Few builds run at once, since one build of a compiled project may use every core.
_MOST_AT_ONCE = 4
# The memory to allow for each build.
_BYTES_EACH = 1.5e9


def build_side_by_side(sides: Sequence[SideSpec], jobs: int | None) -> None:
    """Build the sides' projects in parallel, so that the builds are cached when the sides are resolved.

    A failed build is ignored here, since running several builds at once may have caused the failure. That
    build is tried again, by itself, when its side is resolved.
    """
    room = int(psutil.virtual_memory().available / _BYTES_EACH)
    at_once = min(jobs or _MOST_AT_ONCE, len(usable_cores()), room, len(sides))
    if at_once < 2:
        return
    running = RunningInstallers()
    with resolver() as shared, bar, ThreadPoolExecutor(at_once) as pool:
        try:
            builds = []
            for side in sides:
                with suppress_unless_outage():
                    if side.project:
                        whole = with_project_lock(side)
                        installer = for_side(shared, whole, fixed_python(side))
                        installer = replace(on_its_python(side, installer), running=running)
                        builds.append(pool.submit(_build, whole, installer))
            for done, build in enumerate(as_completed(builds), 1):
                build.result()
                bar.show("Building commits", done / len(builds), f"{done}/{len(builds)} done")
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            running.end()


def _build(side: SideSpec, installer: Installer) -> None:
    with suppress(PerfcoreError):
        built_project(side, installer)
