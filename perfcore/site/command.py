"""The `perfcore site` command, which checks its arguments and builds the site from a folder of results."""

from dataclasses import replace
from pathlib import Path

from perfcore.results.archive import read_archive
from perfcore.site.building import build_site
from perfcore.site.folder import require_own_folder
from perfcore.site.project import configured_folders, project_of, web_address
from perfcore.support.errors import PerfcoreError


def site_from(
    results: Path | None, output: Path | None, address: str | None = None
) -> tuple[Path, list[str]]:
    """Build the site. Return its front page's path, and a message for each file that was skipped."""
    if results is None or output is None:
        configured = configured_folders(Path.cwd())
        results = results or configured[0]
        output = output or configured[1]
    output = output.absolute()
    if output.resolve().is_relative_to(results.resolve()):
        raise PerfcoreError(
            f"{output} is inside the results, which are never written to. Choose another with -o."
        )
    if address is not None and not web_address(address):
        raise PerfcoreError(f"--url {address} is not a full address. Write it as https://example.org/speed/.")
    require_own_folder(output, replaces_asv=False)
    project = project_of(results)
    if address:
        project = replace(project, site_address=web_address(address).rstrip("/") + "/")
    archive = read_archive(results, list(project.subjects))
    if not archive.machines:
        no_results = (
            f"There are no results in {results}. Give asv's results_dir, which has a folder for each "
            "machine, with a machine.json in it. `perfcore run` and `perfcore survey` make results."
        )
        raise PerfcoreError("\n".join(archive.problems) or no_results)
    build_site(archive, project, output, replaces_asv=False)
    return output / "index.html", archive.problems
