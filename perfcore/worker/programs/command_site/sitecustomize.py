"""Starts a monitor (`ProcessWatch`) in each Python process of a benchmarked shell command.

Python imports this module automatically at startup.
"""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import PathFinder
from time import process_time


def _watch() -> None:
    began = process_time()
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if folder != here]
    worker = os.path.dirname(os.path.dirname(here))
    ours = importlib.util.spec_from_file_location("_perfcore_worker", os.path.join(worker, "__init__.py"))
    # Also run the environment's own sitecustomize module, which this one shadows.
    for spec in (PathFinder.find_spec("sitecustomize"), ours):
        if spec and spec.loader:
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[spec.name])
    prelude = importlib.import_module("_perfcore_worker.prelude")
    prelude.extend_namespaces()
    prelude.prefer_project()
    importlib.import_module("_perfcore_worker.program_main").ProcessWatch(
        os.environ["PERFCORE_LAUNCH"], began
    ).trace()


if __name__ == "sitecustomize" and sys.version_info >= (3, 7):
    _watch()
