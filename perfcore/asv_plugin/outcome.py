"""How a command of asv's ends: in good order on a signal, and with status 2 if anything went wrong."""

from collections.abc import Callable
from pathlib import Path

from asv import util
from asv.console import log
from asv.repo import NoSuchNameError

from perfcore.environments.git import remedy_for_unknown
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.processes import interruptible

# What went wrong without stopping the rest.
problems: list[str] = []


def status_of(command: Callable[[], int | None], checkout: Path) -> int | None:
    with interruptible():
        try:
            with system_errors():
                status = command()
        except PerfcoreError as error:
            problems.append(str(error))
        except NoSuchNameError as error:
            problems.append(f"{error} is not a commit. {remedy_for_unknown(checkout, str(error))}")
        except util.ProcessError as error:
            said = (error.stderr or error.stdout).strip().partition("\n")[0]
            remedy = remedy_for_unknown(checkout, " ".join(error.args[2:])) if "rev-" in str(error) else ""
            problems.append(f"{error}: {said} {remedy}")
        finally:
            log.flush()
    for problem in dict.fromkeys(problems):
        log.error(problem)
    return 2 if problems else status
