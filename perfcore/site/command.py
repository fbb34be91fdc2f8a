"""`perfcore site`: the pages from any folder of results, into a folder where they harm nothing."""

from pathlib import Path

from perfcore.results.archive import read_archive
from perfcore.site.building import MANIFEST, build_site
from perfcore.site.project import configured_folders, project_of
from perfcore.support.errors import PerfcoreError


def site_from(results: Path | None, output: Path | None) -> tuple[Path, list[str]]:
    """The front page, and what is wrong with each file that was left out."""
    if results is None or output is None:
        configured = configured_folders(Path.cwd())
        results, output = results or configured[0], output or configured[1]
    output = output.absolute()
    if output.resolve().is_relative_to(results.resolve()):
        raise PerfcoreError(
            f"{output} is inside the results, which are never written to. Choose another with -o."
        )
    if (output / "index.html").exists() and not (output / MANIFEST).exists():
        raise PerfcoreError(
            f"{output} holds a site that perfcore did not build. Choose another folder with -o."
        )
    archive = read_archive(results)
    if not archive.machines:
        nothing = (
            f"There are no results in {results}. Give asv's results_dir, which has a folder for each "
            "machine, with a machine.json in it. `perfcore run` and `perfcore survey` make results."
        )
        raise PerfcoreError("\n".join(archive.problems) or nothing)
    build_site(archive, project_of(results), output)
    return output / "index.html", archive.problems
