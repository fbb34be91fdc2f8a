"""Writes the manual's generated reference pages: `python -m tools.manual`."""

import inspect
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import perfcore
from perfcore.cli import app
from perfcore.cli.application import SIDE_HELP, VERDICT_HELP

ROOT = Path(__file__).parent.parent
_NOTICE = "<!-- Written by `python -m tools.manual`. Change the code, and not this file. -->"
_WIDTH = 100


def pages() -> dict[Path, str]:
    """Return the text of each generated page, keyed by its path."""
    folder = ROOT / "docs" / "reference"
    parts = {folder / "commands.md": _commands_page(), folder / "json.md": _json_page()}
    return {path: "\n\n".join([_NOTICE, *paragraphs]) + "\n" for path, paragraphs in parts.items()}


def _commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "Results go to standard output, and progress and errors to standard error."
    yield "[Sides](sides.md), [scripts](scripts.md) and [verdicts](verdicts.md) have pages of their own."
    for name, command in _subcommands("perfcore", typer.main.get_command(app)):
        # The help on sides and verdicts is removed, because every command would repeat it.
        epilog = (command.epilog or "").replace(SIDE_HELP, "").replace(VERDICT_HELP, "")
        command.epilog = epilog.strip("\n") or None
        context = command.context_class(command, info_name=name, terminal_width=_WIDTH)
        yield f"## {name}"
        yield f"```text\n{command.get_help(context)}\n```"
    yield "## From Python"
    yield "Each function returns the command's report, whose `as_json()` has [these keys](json.md)."
    for function in (perfcore.compare, perfcore.bisect, perfcore.blame):
        parameters = (
            each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()
        )
        yield f"```python\nperfcore.{function.__name__}{inspect.Signature(list(parameters))}\n```"
        yield inspect.getdoc(function) or ""


def _subcommands(name: str, group: Any) -> Iterator[tuple[str, Any]]:
    for word, command in getattr(group, "commands", {}).items():
        yield f"{name} {word}", command
        yield from _subcommands(f"{name} {word}", command)


def _json_page() -> Iterator[str]:
    meanings = tomllib.loads((ROOT / "tools" / "json_keys.toml").read_text(encoding="utf-8"))
    promised = json.loads((ROOT / "tests" / "promised.json").read_text(encoding="utf-8"))["json"]
    yield "# JSON"
    yield (
        "`--json` prints one object. Times are in seconds, and a key that does not apply is null. "
        "A later perfcore may add keys, and removes none. `releases lock` and `releases prune` list "
        "the names of releases under `locked` and `dropped`."
    )
    for command, places in promised.items():
        yield f"## {command}"
        shown: dict[frozenset[str], str] = {}
        for place, listed in sorted(places.items()):
            keys = frozenset(listed.split())
            if keys in shown:
                yield f"`{place}` has the same keys as `{shown[keys]}`."
                continue
            shown[keys] = place
            rows = [f"| `{key}` | {meanings[key]} |" for key in sorted(keys)]
            heading = f"In `{place}`" if place else "Key"
            yield "\n".join([f"| {heading} | Meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
