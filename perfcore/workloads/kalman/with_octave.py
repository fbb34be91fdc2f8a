"""The Kalman filter in Octave or Matlab.

The interpreter stays running and receives commands over a pipe. It exits when the pipe closes.
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from perfcore.workloads.kalman import MATLAB, OCTAVE
from perfcore.workloads.kalman.task import Inputs
from perfcore.workloads.stopwatch import not_counted
from perfcore.workloads.task import Step

_MARK = "answer="


class _Interpreter:
    def __init__(self, command: list[str], flush: str) -> None:
        self.flush = flush
        self.process = subprocess.Popen(
            command,
            cwd=Path(__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            bufsize=1,
        )

    def evaluate(self, expression: str, after: str = "") -> float:
        report = f"fprintf('{_MARK}%.17g\\n', {expression});"
        failure = "catch problem, disp(problem.message); exit(1);"
        print(f"try, {after} {report} {failure} end; {self.flush}", file=self.process.stdin)
        said = []
        for line in self.process.stdout or ():
            if _MARK in line:
                return float(line.partition(_MARK)[2])
            said.append(line.strip())
        raise RuntimeError(f"the interpreter ended without an answer: {' '.join(said)}")


def _step(inputs: Inputs, command: list[str], flush: str) -> Step:
    with not_counted(), tempfile.NamedTemporaryFile() as data:
        interpreter = _Interpreter(command, flush)
        inputs.y.tofile(data.name)
        quoted = data.name.replace("'", "''")
        interpreter.evaluate(
            "fclose(file)", after=f"file = fopen('{quoted}'); y = fread(file, Inf, 'float32');"
        )
    call = "log_likelihood(y, {!r}, {!r}, {!r})".format(*inputs.parameters.tolist())
    return lambda: interpreter.evaluate(call)


def octave(inputs: Inputs) -> Step:
    options = ["--no-window-system", "--norc", "--no-history", "--quiet"]
    return _step(inputs, [str(OCTAVE.path()), *options], flush="fflush(stdout);")


def matlab(inputs: Inputs) -> Step:
    return _step(inputs, [str(MATLAB.path()), "-nodisplay", "-nojvm", "-singleCompThread"], flush="")
