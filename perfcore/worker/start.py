"""A worker's entry point: `python start.py REQUESTS REPLIES PACKAGE`, two descriptors and a folder.

With `--program FILE` in their place, it runs a whole program.

The worker is today's code, and `perfcore` is the code of the commit measured. So the worker is loaded
under a name of its own, and neither folder's neighbours become importable.
"""

import os
import sys
from time import process_time

# A whole program is not charged with the time from here to its own first line.
BEGAN = process_time()


def load_package(name: str, folder: str) -> None:
    # `importlib.util` has these two functions, but would import modules that a program should pay for.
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
