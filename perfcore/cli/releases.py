"""`perfcore releases`."""

from typing import Annotated

import typer

from perfcore.cli.options import Json
from perfcore.reports.terminal import print_json, print_table, print_text
from perfcore.support.units import format_bytes

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def releases(context: typer.Context, as_json: Json = False) -> None:
    """The catalogue of releases, and the store of their environments."""
    if context.invoked_subcommand is None:
        list_releases(as_json)


@app.command("list")
def list_releases(as_json: Json = False) -> None:
    """Every release, and the disk that its environment takes if it has been built."""
    from perfcore.environments.recipe import recipe_for
    from perfcore.environments.store import Store
    from perfcore.releases.catalogue import catalogue, default_releases

    store = Store()
    sizes = {stored.key: stored.size for stored in store.contents()}
    entries = [
        (release, release in default_releases(), sizes.get(recipe_for(release).key))
        for release in catalogue().values()
    ]
    if as_json:
        print_json(
            releases=[
                {
                    "name": release.name,
                    "version": release.version,
                    "python": release.python,
                    "date": str(release.date),
                    "default": default,
                    "bytes": size,
                }
                for release, default, size in entries
            ],
            store={"bytes": sum(sizes.values()), "budget": store.budget},
        )
        return
    rows = (
        [
            release.name,
            release.requirement,
            release.python,
            str(release.date),
            "yes" if default else "",
            format_bytes(size) if size else "",
        ]
        for release, default, size in entries
    )
    print_table(["release", "requirement", "Python", "date", "default", "on disk"], rows, right=[5])
    used, budget = format_bytes(sum(sizes.values())), format_bytes(store.budget)
    print_text(f"\nThe store, {store.root}, holds {used} of {budget}.")


@app.command()
def lock() -> None:
    """Find new releases on the package index, and make every missing lock. Existing pins never move."""
    from perfcore.releases.catalogue import FOLDER
    from perfcore.releases.locking import lock_catalogue

    locked = lock_catalogue(FOLDER)
    names = ", ".join(release.name for release in locked)
    print_text(f"Locked {names}." if locked else "The catalogue has every release, and each has its lock.")


@app.command()
def prune(
    keep: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="How much to keep, such as 5GB, or 0. Default: the budget."),
    ] = None,
) -> None:
    """Drop broken environments, and the least recently used of those that nothing is running in."""
    from perfcore.environments.store import Store, parse_size

    store = Store()
    for stored in store.prune(store.budget if keep is None else parse_size(keep)):
        print_text(f"Dropped {stored.name} ({format_bytes(stored.size)}).")
    print_text(f"The store holds {format_bytes(sum(stored.size for stored in store.contents()))}.")
