"""The site's table of GPU speedups over the CPU, as measured by `perfcore survey`."""

from collections.abc import Iterable, Iterator

from markupsafe import Markup

from perfcore.results.maps import terms_of
from perfcore.results.surveys import Link
from perfcore.site.rendering import package_title, render
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of


def gpu_table(links: Iterable[Link]) -> Iterator[Markup]:
    """Yield a table of GPU speedups over the CPU, the largest first, if `links` contains any."""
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
    """Return the name and version of the framework used by the new side of the comparison `link`.

    The version is read from the recorded packages, because a side's name may not contain it.
    """
    framework = cases()[link.new.case].mode.framework or ""
    return f"{package_title(framework)} {version_of(framework, link.batch.new.packages) or ''}"
