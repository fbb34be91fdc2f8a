"""The table of a survey's comparisons between a CPU and a GPU."""

from collections.abc import Iterable, Iterator

from markupsafe import Markup

from perfcore.results.maps import terms_of
from perfcore.results.surveys import Link
from perfcore.site.rendering import package_title, render
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of


def gpu_table(links: Iterable[Link]) -> Iterator[Markup]:
    """Yield the table, sorted with the largest speedup first. Yield nothing if it would have no rows."""
    cpu_to_gpu = [
        link
        for link in links
        if link.row.ratio and _is_on_gpu(link.new.side) and not _is_on_gpu(link.old.side)
    ]
    if cpu_to_gpu:
        cpu_to_gpu.sort(key=lambda link: link.row.ratio or 1)
        yield render("gpu.html", rows=[(link, _framework_of(link)) for link in cpu_to_gpu])


def _is_on_gpu(side: str) -> bool:
    return "device=gpu" in terms_of(side).split()


def _framework_of(link: Link) -> str:
    """Return the name and version of the framework that the comparison ran on.

    The version comes from the recorded packages, since the name of a user's own environment does not include
    it.
    """
    framework = cases()[link.new.case].mode.framework or ""
    return f"{package_title(framework)} {version_of(framework, link.batch.new.packages) or ''}"
