"""The command line: arguments in, tables out.

Each command imports what it needs when it runs, so that `--help` and `list` answer at once.
"""

import signal
import sys

import typer

from perfcore.cli import bisect, cases, compare, explain, releases, run, site, survey
from perfcore.errors import PerfcoreError
from perfcore.progress import say

_TAKE_SCRIPTS = ("list", "check", "compare", "survey", "bisect", "explain")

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


def main() -> None:
    # As an exception, so that workers are ended and leases returned on the way out.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    words = sys.argv[1:]
    # What follows -- belongs to the user's program. Click would hand it to the next free argument.
    end = words.index("--") if "--" in words and words[0] in _TAKE_SCRIPTS else len(words)
    try:
        app(words[:end], prog_name="perfcore", obj=words[end + 1 :])
    except PerfcoreError as error:
        say(f"error: {error}")
        sys.exit(2)
