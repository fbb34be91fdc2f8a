"""The start-up benchmarks' program: `python program.py MODULE MATRIX [count] [device]`.

It imports MODULE and squares MATRIX, which is given in JSON (null skips the squaring). The word
`count` makes it count Python calls, and `device` makes it check that the framework sees a GPU.
It prints one line of JSON and exits at once, so that Python's shutdown is not timed.
"""

import importlib
import json
import os
import resource
import sys
import time
from typing import Any

ON_GPU = os.environ.get("PERFCORE_DEVICE") == "gpu"


def square(module: Any, matrix: Any) -> Any:
    if module.__name__ in ("numpy", "jax"):
        x = (module.numpy if module.__name__ == "jax" else module).array(matrix, "float32")
        return (x @ x).tolist()
    if module.__name__ == "torch":
        x = module.tensor(matrix, device="cuda" if ON_GPU else "cpu")
        return (x @ x).tolist()
    if module.__version__.startswith("1."):
        module.compat.v1.enable_eager_execution()
    x = module.constant(matrix)
    return (x @ x).numpy().tolist()


def has_gpu(module: Any) -> bool:
    if module.__name__ == "jax":
        return bool(module.default_backend() == "gpu")
    return bool(module.cuda.is_available() if module.__name__ == "torch" else module.test.is_gpu_available())


def peak_memory() -> int:
    """Return this process's peak resident memory.

    On Linux it is read from /proc, because getrusage would give the parent's peak if that is higher.
    """
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def main() -> None:
    name, matrix = sys.argv[1], json.loads(sys.argv[2])
    calls = 0

    def tally(frame: object, event: str, argument: object) -> None:
        nonlocal calls
        calls += event == "call"

    sys.setprofile(tally if "count" in sys.argv[3:] else None)
    start = time.perf_counter()
    module = importlib.import_module(name)
    if matrix:
        start = time.perf_counter()
    answer = square(module, matrix) if matrix else str(module.__version__)
    seconds = time.perf_counter() - start
    sys.setprofile(None)
    report = {"answer": answer, "seconds": seconds, "memory": peak_memory(), "calls": calls}
    if "device" in sys.argv[3:] and not has_gpu(module):
        sys.exit(f"a GPU was asked for, and {name} sees none")
    print(f"\n{json.dumps(report)}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    # Take this folder off the path, so that its modules cannot shadow any that a framework imports.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    main()
