"""The command line: arguments in, tables out.

Each command imports what it needs when it runs, so that `--help` and `list` answer at once.
"""

import signal
import sys

import typer

from perfcore.cli import cases, compare, releases, run, site, survey
from perfcore.errors import PerfcoreError
from perfcore.progress import say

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
app.command("site")(site.site)
app.add_typer(releases.app, name="releases")


def main() -> None:
    # As an exception, so that workers are ended and leases returned on the way out.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(prog_name="perfcore")
    except PerfcoreError as error:
        say(f"error: {error}")
        sys.exit(2)
