"""`perfcore releases`."""

from typing import Annotated

import typer

from perfcore.cli.application import app, reporting
from perfcore.reports.model import Paragraph, Report, SimpleReport, Table
from perfcore.support.units import format_bytes

_KEEP = "How much to keep, such as 5GB or 0. Default: PERFCORE_DISK_BUDGET, or 20GB."

group = typer.Typer(rich_markup_mode=None)
app.add_typer(group, name="releases")


@group.callback(invoke_without_command=True)
@reporting
def releases(context: typer.Context) -> list[Report]:
    """List the releases, and manage their environments."""
    return [] if context.invoked_subcommand else [list_releases()]


def list_releases() -> Report:
    """List every release, and the size of its environment if that has been built."""
    from perfcore.environments.cpu_builds import cuda_fallback_for
    from perfcore.environments.store import Store
    from perfcore.releases.catalogue import catalogue, default_releases

    store = Store()
    defaults = default_releases()
    sizes = {stored.key: stored.size for stored in store.contents()}
    entries: list[dict[str, object]] = []
    rows = []
    used = store.size()
    for each in catalogue().values():
        size = sizes.get(each.recipe().key) or sizes.get(cuda_fallback_for(each.recipe()).key)
        entry = {"name": each.name, "version": each.version, "python": each.python}
        entries.append(entry | {"date": str(each.date), "default": each in defaults, "bytes": size})
        marks = ["yes" if each in defaults else "", format_bytes(size) if size else ""]
        rows.append([each.name, each.requirement, each.python, str(each.date), *marks])
    table = Table(["release", "requirement", "Python", "date", "default", "on disk"], rows, ["on disk"])
    total = Paragraph(f"The store, {store.root}, holds {format_bytes(used)} of {format_bytes(store.budget)}.")
    data = {"releases": entries, "store": {"bytes": used, "budget": store.budget}}
    return SimpleReport([table, total], data)


group.command("list")(reporting(list_releases))


@group.command()
@reporting
def lock() -> Report:
    """Find new framework releases, and write a lock file for each release that lacks one."""
    from perfcore.releases.catalogue import FOLDER
    from perfcore.releases.locking import lock_catalogue

    names = [release.name for release in lock_catalogue(FOLDER)]
    text = f"Locked {', '.join(names)}." if names else "The catalogue has every release, each with its lock."
    return SimpleReport([Paragraph(text)], {"locked": names})


@group.command()
@reporting
def prune(keep: Annotated[str | None, typer.Option(metavar="SIZE", help=_KEEP)] = None) -> Report:
    """Delete cached copies of projects, broken environments, and environments past the disk budget."""
    from perfcore.environments.copies import prune_copies
    from perfcore.environments.store import Store, parse_size

    store = Store()
    prune_copies(0)
    dropped = store.prune(store.budget if keep is None else parse_size(keep))
    lines = [f"Dropped {stored.name} ({format_bytes(stored.size)})." for stored in dropped]
    lines.append(f"The store holds {format_bytes(store.size())}.")
    return SimpleReport([Paragraph("\n".join(lines))], {"dropped": [stored.name for stored in dropped]})
