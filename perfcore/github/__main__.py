"""The commands of perfcore's actions. Inputs come as environment variables. See docs/guides/ci.md.

python -m perfcore.github compare    # measure, print Markdown, and write the job's artifact
python -m perfcore.github comment    # bring the pull request's comment up to date
python -m perfcore.github issues     # open an issue for each commit that made something slower
python -m perfcore.github machine    # print this runner's name, for `perfcore run --machine`
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from perfcore.cli import ending_errors
from perfcore.github import comments, issues
from perfcore.github.api import RepositoryApi, with_retries
from perfcore.github.compare_step import measure
from perfcore.github.runners import runner_name
from perfcore.results.hardware import this_hardware
from perfcore.support.errors import PerfcoreError


class ActionVariables(dict[str, str]):
    """The environment variables, as a dict that raises PerfcoreError for a missing name."""

    def __missing__(self, name: str) -> str:
        raise PerfcoreError(f"{name} is not set. Run this through its action: see docs/guides/ci.md.")


def api_of(variables: Mapping[str, str], permissions: str) -> RepositoryApi:
    address = variables["GITHUB_API_URL"]
    repository = variables["GITHUB_REPOSITORY"]
    return RepositoryApi(address, repository, variables["GITHUB_TOKEN"], permissions)


def main(words: list[str], variables: Mapping[str, str]) -> int:
    match words:
        case ["compare"]:
            return measure(variables)
        case ["comment"]:
            api = api_of(variables, comments.PERMISSIONS)
            run = int(variables["RUN"])
            with_retries(lambda: comments.update_comment(api, run))
        case ["issues"]:
            api = api_of(variables, issues.PERMISSIONS)
            steps = issues.read_steps(Path(variables["REPORT"]))
            with_retries(lambda: issues.open_issues(api, steps, variables["SCRIPT"]))
        case ["machine"]:
            print(runner_name(this_hardware()))
        case _:
            raise PerfcoreError(str(__doc__))
    return 0


if __name__ == "__main__":
    with ending_errors():
        sys.exit(main(sys.argv[1:], ActionVariables(os.environ)))
