"""How fast small TensorFlow and PyTorch workloads run, across commits and framework releases."""

# Measured environments import this file too: it must work on Python 3.7 and import no host code.
from __future__ import annotations

__all__: list[str] = []
