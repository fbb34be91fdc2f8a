"""Ending an asv command: cleanly on a signal, and with status 2 if anything went wrong."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.repo import NoSuchNameError

from perfcore.environments.git import remedy_for_unknown
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.processes import interruptible

# One of asv's functions, or its replacement. A command returns its exit status.
AsvFunction = Callable[..., Any]

# Errors that did not stop the command. They are printed last, where they will be seen.
problems: list[str] = []


def reporting_errors(command: AsvFunction) -> AsvFunction:
    """Wrap a replacement for an asv command, so that its errors become messages and exit status 2."""

    def reported(original: AsvFunction, conf: Any, *arguments: Any, **options: Any) -> Any:
        with interruptible():
            try:
                with system_errors():
                    status = command(original, conf, *arguments, **options)
            except (PerfcoreError, NoSuchNameError, util.ProcessError) as error:
                problems.append(_message(error, Path(conf.repo)))
                # Raised and not returned, since `asv gh-pages` ignores the status of publish and would push.
                raise SystemExit(2) from None
            finally:
                for problem in dict.fromkeys(problems):
                    log.error(problem)
                log.flush()
        return 2 if problems else status

    return reported


def _message(error: Exception, checkout: Path) -> str:
    """Return the message for an error, with a remedy if git does not know a revision."""
    if isinstance(error, NoSuchNameError):
        return f"{error} is not a commit. {remedy_for_unknown(checkout, str(error))}"
    if isinstance(error, util.ProcessError):
        first_line = (error.stderr or error.stdout).strip().partition("\n")[0]
        remedy = remedy_for_unknown(checkout, " ".join(error.args[2:])) if "rev-" in str(error) else ""
        return f"{error}: {first_line} {remedy}"
    return str(error)
