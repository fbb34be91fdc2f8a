"""The entry point of a worker: `python start.py REQUESTS REPLIES PACKAGE`.

REQUESTS and REPLIES are file descriptors, and PACKAGE is the folder to import as `perfcore`. The form `python
start.py --program FILE` runs a whole program instead.

perfcore can measure the built-in benchmarks of any of its own commits. PACKAGE is then a copy of perfcore at
that commit, which may differ from the copy that contains this file. To keep the two copies apart, the
worker's own code is imported as `_perfcore_worker`. Neither copy's parent folder is added to `sys.path`.
"""

import os
import sys
from time import process_time

# The CPU time from here to a measured program's first line is subtracted from that program's time.
BEGAN = process_time()


def load_package(name: str, folder: str) -> None:
    """Import the package in `folder` under `name`, without changing `sys.path`."""
    # `importlib.util` offers both functions, but it imports modules that a measured program should pay for.
    locate = sys.modules["_frozen_importlib_external"].spec_from_file_location
    spec = locate(name, os.path.join(folder, "__init__.py"))
    sys.modules[name] = sys.modules["_frozen_importlib"].module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(here)]
    load_package("_perfcore_worker", here)
    __import__("_perfcore_worker.prelude").prelude.extend_namespaces()
    if sys.argv[1] == "--program":
        __import__("_perfcore_worker.program_main").program_main.main(sys.argv[2], BEGAN)
        return
    requests, replies, package = sys.argv[1:]
    load_package("perfcore", package)
    __import__("_perfcore_worker.server").server.serve(int(requests), int(replies))


if __name__ == "__main__":
    main()
