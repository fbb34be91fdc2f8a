"""Results with chosen numbers, for tests of what is derived from them."""

import json

from perfcore.results.explanations import StoredExplanation
from perfcore.results.surveys import Batch, Ratio, Setup, current_links
from perfcore.stats.estimates import Estimate

SESSION = "lac.act/tf_session/small"


def ratio(case, value, width=1.01, old_seconds=0.001, new_case=None, **fields):
    if value:
        fields = {"verdict": "slower" if value > 1 else "faster", "pairs": 6} | fields
        fields |= {"estimate": Estimate(value, value / width, value * width)}
        fields |= {"old_value": old_seconds, "new_value": old_seconds * value}
        fields |= {"old_first_call": 0.1, "new_first_call": 0.2}
    return Ratio(**{"old_case": case, "name": new_case or case, "version": "1"} | fields)


def batch(old, new, *ratios, pythons=("3.7", "3.7"), date="2026", cpu="Z80"):
    old, new = (
        Setup(f"tensorflow-{minor}", python, {}) for minor, python in zip((old, new), pythons, strict=True)
    )
    return Batch(old, new, list(ratios), {"cpu": cpu}, date)


def explanation(old, new, name, diff="-a\n+b"):
    case = {
        "name": name,
        "verdict": "slower",
        "causes": [{"kind": "native", "where": "run", "share": 0.9, "detail": "1 ms to 2 ms", "path": []}],
        "operators": [{"name": "Add"}],
        "remedies": [
            {"change": change, "ratio": value, "low": value, "high": value, "answer": answer}
            for change, value, answer in [("WRONG=1", 0.1, "different"), ("FAST=1", 0.5, "same")]
        ],
        "changes": [{"package": "lib", "file": "lib/a.py", "function": "run", "diff": diff}],
        "notes": [],
    }
    return StoredExplanation.of_report(f"tensorflow-{old}", f"tensorflow-{new}", case)


def links_of(batches):
    return list(current_links(batches).values())


def write_run(folder, commit, environment, results, machine="desk", date=0, **more):
    """`results` gives each benchmark's values, parameters and version."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "machine.json").write_text(json.dumps({"version": 1, "machine": machine}))
    document = {
        "version": 2,
        "commit_hash": commit,
        "env_name": environment,
        "date": date,
        "results": results,
    }
    document |= {"params": {"machine": machine}, "result_columns": ["result", "params", "version"], **more}
    (folder / f"{len(list(folder.iterdir()))}.json").write_text(json.dumps(document))
