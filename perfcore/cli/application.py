"""The Typer application, its help text, and the wrapper that prints each command's report."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any

import typer

from perfcore.cli.options import SCRIPT_OPTIONS
from perfcore.reports import optional_formats, print_reports
from perfcore.reports.model import Report
from perfcore.support.errors import PerfcoreError, require_posix
from perfcore.support.progress import VERBOSE, write_line

Command = Callable[..., Report | Iterable[Report]]

# A paragraph that starts with \b is not folded.
SIDE_HELP = """\b
A side is one argument, of terms with spaces between them:
  numpy==1.17.0  requirements=FILE   packages to install
  tensorflow-2.3  torch-latest       a release, as it was when it came out
  ./venv  current                    your own environment, never modified
  main  v1.2  HEAD~1  last           your project at a revision
  project=DIR  commit=REV            a project, as it is or at a commit
  python=3.11  asof=DATE  index=URL  the Python, and which packages it gets
  threads=1  seed=1  device=gpu      how it runs; a script gets threads=all
  XLA_FLAGS=...                      an environment variable, in upper case
  script=FILE  args="--workers 2"    its own script, or its own arguments
  mode=tf_xla                        a mode of the built-in cases
"""
VERDICT_HELP = """\b
The ratio is new / old: of one call after warm-up, or of a whole program.
The chance that any interval of a run misses its true ratio is at most 1%.
  slower, faster  the interval excludes 1, and the ratio is past the threshold
  same            the interval lies within 5% of 1, or within the threshold
  inconclusive    neither was shown within the budget; the row says why
"""
_HELP = """Time your own code on two versions of anything: is it slower, since when, and why?

\b
  perfcore compare                                            my branch?
  perfcore compare numpy==1.16.6 numpy==1.18.5 my_script.py   is it slower?
  perfcore bisect numpy 1.16 1.26 my_script.py                since when?
  perfcore blame ./old-venv ./new-venv my_script.py           which package?
  perfcore explain numpy==1.16.6 numpy==1.17.0 my_script.py   why?

The script is any Python program or notebook as it stands, a function (my_script.py:step), or a suite of
benchmarks or tests. -m MODULE, --command TEXT or --stmt CODE may take its place.
Without one, perfcore finds your project's suite. Sides without a project get its own small
TensorFlow, PyTorch and JAX workloads.
"""
# In the help, these come first.
_FIRST = ("compare", "bisect", "blame", "explain", "known", "survey", "check", "list")

app = typer.Typer(
    help=_HELP,
    epilog=SIDE_HELP,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write_line(sys.stdout, f"perfcore {version('perfcore')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")


@app.callback()
def _shared(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def command(
    name: str, examples: str = "", measures: bool = True, legend: str = ""
) -> Callable[[Command], None]:
    """Return a decorator that registers a function as the command `name`.

    `measures` marks a command that times code, and so requires a POSIX system. `examples` and `legend` are
    appended to the command's help.
    """

    def add(function: Command) -> None:
        epilog = f"\b\nExamples:{examples}\n{legend}\n{SIDE_HELP}" if examples else None
        app.command(name, epilog=epilog)(reporting(function, measures))
        app.registered_commands.sort(key=lambda each: (*_FIRST, each.name).index(each.name))

    return add


def reporting(function: Command, measures: bool = False) -> Callable[..., None]:
    """Wrap a command so that it prints the report that it returns, and exits with the report's status.

    The wrapper adds --verbose and a flag for each output format. If the command takes a script, the wrapper
    also adds -m, --command and --stmt, which `options.question` reads.
    """
    parameters = inspect.signature(function).parameters
    shared = SCRIPT_OPTIONS if {"context", "with_terms"} <= parameters.keys() else {}
    helps = {name: module.HELP for name, module in optional_formats().items()}

    @wraps(function)
    def run(verbose: bool, **arguments: Any) -> None:
        chosen = [name for name in helps if arguments.pop(name)]
        if len(chosen) > 1:
            raise PerfcoreError(f"--{' and --'.join(chosen)} each take all of standard output. Choose one.")
        if measures:
            require_posix()
        if verbose:
            os.environ[VERBOSE] = "1"
        found = function(**{name: value for name, value in arguments.items() if name not in shared})
        reports = [found] if isinstance(found, Report) else found
        if report := print_reports(reports, chosen[0] if chosen else "terminal"):
            if errors := report.errors():
                raise PerfcoreError("\n".join(errors))
            raise typer.Exit(report.exit_status)

    # Typer makes a command's options from its signature, so the flags are added to that.
    flags = {**helps, "verbose": "Show more detail."}
    flags = {name: Annotated[bool, typer.Option(f"--{name}", help=text)] for name, text in flags.items()}
    defaults = dict.fromkeys(shared) | dict.fromkeys(flags, False)
    added = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=v) for k, v in defaults.items()]
    vars(run)["__signature__"] = inspect.Signature([*parameters.values(), *added])
    run.__annotations__ = function.__annotations__ | shared | flags
    return run
