"""The command line: arguments in, tables out.

Each command imports what it needs when it runs, so that `--help` and `list` answer at once.
"""

import sys
import traceback
from typing import Annotated

import typer

from perfcore.cli import bisect, cases, compare, explain, releases, run, site, survey
from perfcore.reports.terminal import print_text
from perfcore.support.errors import PerfcoreError, require_linux, system_errors
from perfcore.support.processes import interruptible
from perfcore.support.progress import say

_TAKE_SCRIPTS = ("list", "check", "compare", "survey", "bisect", "explain")
_MEASURE = ("check", "run", "compare", "survey", "bisect", "explain")

app = typer.Typer(
    help="How fast small TensorFlow and PyTorch workloads run, across commits and framework releases.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(cases.list_cases)
app.command("check")(cases.check)
app.command("run")(run.run)
app.command("compare")(compare.compare)
app.command("survey")(survey.survey)
app.command("bisect")(bisect.bisect)
app.command("explain")(explain.explain)
app.command("site")(site.site)
app.add_typer(releases.app, name="releases")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print_text(f"perfcore {version('perfcore')}")
        raise typer.Exit


@app.callback()
def _shared(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    words = sys.argv[1:]
    # What follows -- belongs to the user's program. Click would hand it to the next free argument.
    end = words.index("--") if "--" in words and words[0] in _TAKE_SCRIPTS else len(words)
    with interruptible():
        try:
            with system_errors():
                if words and words[0] in _MEASURE and not {"-h", "--help"} & set(words[:end]):
                    require_linux()
                app(words[:end], prog_name="perfcore", obj=words[end + 1 :])
        except PerfcoreError as error:
            say(f"error: {error}")
            sys.exit(2)
        except Exception:
            # Python would exit with 1, which means that a slowdown was established.
            say(f"{traceback.format_exc()}error: This is a fault in perfcore. Please report the lines above.")
            sys.exit(2)
