"""Compiles C++ on demand with the system's compiler, caches the library and loads it through ctypes."""

from __future__ import annotations

import ctypes
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from perfcore.workloads.needs import COMPILER
from perfcore.workloads.process import cache_folder
from perfcore.workloads.stopwatch import not_counted

_FLOOR_OPTIONS = ("-O3", "-march=native", "-std=c++14")


def library(source: Path, options: Sequence[str] = _FLOOR_OPTIONS, built_against: str = "") -> ctypes.CDLL:
    """Return the shared library built from `source`, compiling it if it is not in the cache.

    `built_against` is added to the cache key. It names anything else that the binary depends on, such as the
    version of a library.
    """
    with not_counted():
        compiler = str(COMPILER.path())
        # The predefined macros identify the compiler's version and, with -march=native, the CPU's features.
        targets = [option for option in options if option.startswith("-march")]
        macros = _run([compiler, *targets, "-dM", "-E", "-x", "c++", os.devnull])
        identity = repr([source.read_bytes(), list(options), sorted(macros.splitlines()), built_against])
        name = f"{source.stem}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.so"
        binary = cache_folder("compiled") / name
        if not binary.exists():
            binary.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
                draft = Path(scratch, binary.name)
                _run([compiler, "-shared", "-fPIC", str(source), "-o", str(draft), *options])
                draft.replace(binary)
        return ctypes.CDLL(str(binary))


def _run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr.strip()]
        raise RuntimeError(f"the C++ compiler failed: {errors[0]}")
    return done.stdout
