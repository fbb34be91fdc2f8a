"""Running the steps of one of our composite actions as a runner does, against the mock."""

import json
import re
import sys
import tempfile
from pathlib import Path

import yaml

from tests.conftest import ROOT, CommandResult, run_command
from tests.github.mock_api import REPOSITORY, WRITING, zipped


def evaluated(text, contexts):
    """A value of an action's file, with what our actions use of GitHub's expressions."""
    if not (found := re.fullmatch(r"\$\{\{(.*)\}\}", str(text), re.DOTALL)):
        return text

    def value(path):
        found = contexts
        for key in path.split("."):
            found = (found or {}).get(key)
        return found

    code = re.sub(rf"\b(?:{'|'.join(contexts)})\b[\w.-]*", r"value('\g<0>')", found[1])
    for theirs, ours in {"&&": "and", "||": "or", "!cancelled()": "True"}.items():
        code = code.replace(theirs, ours)
    return eval(f"({code})", {"value": value, "toJSON": json.dumps})


def run_action(name, github, folder, inputs=None, run=0, event="pull_request", token=WRITING, leg=None):
    """The action's status and output. This environment stands in for the one that it installs.

    `leg` is the job's place in a matrix: its number, the number of legs, and its values.
    """
    action = yaml.safe_load((ROOT / ".github/actions" / name / "action.yml").read_text())
    defaults = {key: each.get("default") for key, each in action.get("inputs", {}).items()}
    assert (inputs or {}).keys() <= defaults.keys()
    payloads = {
        "pull_request": lambda: {"pull_request": {"head": {"repo": github.runs[run]["head_repository"]}}},
        "workflow_run": lambda: {"workflow_run": {"id": run}},
    }
    number, legs, matrix = leg or (0, 1, None)
    contexts = {
        "github": {
            "token": token,
            "repository": REPOSITORY["full_name"],
            "event_name": event,
            "run_id": run if event == "pull_request" else 1,
            "event": payloads.get(event, dict)(),
        },
        "inputs": defaults | (inputs or {}),
        "strategy": {"job-index": number, "job-total": legs},
        "matrix": matrix,
        "steps": {},
    }
    total = CommandResult(0, "", "")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "perfcore").symlink_to(sys.prefix)
        runner = {
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY["full_name"],
            "no_proxy": "*",
            "GITHUB_JOB": "speed",
            "GITHUB_BASE_REF": "main",
            "RUNNER_TEMP": scratch,
            "GITHUB_OUTPUT": f"{scratch}/outputs",
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        }
        setup, install, *steps = action["runs"]["steps"]
        assert setup["uses"].split("@")[0] == "actions/setup-python"
        assert install["name"] == "Install perfcore"
        for step in steps:
            if not evaluated(step.get("if", total.status == 0), contexts):
                continue
            outputs = Path(runner["GITHUB_OUTPUT"])
            outputs.write_text("")
            done = _run_step(step, contexts, github, folder, runner)
            total = CommandResult(total.status or done.status, total.out + done.out, total.err + done.err)
            contexts["steps"][step.get("id")] = {
                "outcome": "failure" if done.status else "success",
                "outputs": dict(line.split("=", 1) for line in outputs.read_text().splitlines()),
            }
    return total


def _as_text(value):
    return "" if value is None else str(value)


def _run_step(step, contexts, github, folder, runner):
    if "uses" in step:
        assert step["uses"].startswith("actions/upload-artifact@")
        name, path = (evaluated(step["with"][key], contexts) for key in ("name", "path"))
        github.upload(contexts["github"]["run_id"], name, zipped({Path(path).name: Path(path).read_bytes()}))
        return CommandResult(0, "", "")
    # An expression in a script would be read by the shell.
    assert "${{" not in step["run"]
    variables = {name: _as_text(evaluated(text, contexts)) for name, text in step["env"].items()}
    return run_command(["bash", "-eo", "pipefail", "-c", step["run"]], folder, runner | variables)
