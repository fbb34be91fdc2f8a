"""The Kalman filter without a framework: in NumPy and C++."""

from __future__ import annotations

import ctypes
import math
from pathlib import Path

import numpy as np

from perfcore.workloads import native
from perfcore.workloads.kalman.series import exponential
from perfcore.workloads.kalman.task import Inputs
from perfcore.workloads.task import Array, Step


def log_likelihood(y: Array, parameters: Array) -> Array:
    r, s, length = parameters
    rate, kappa = math.sqrt(5) / length, 5 * s / (3 * length**2)
    F = np.array([[0, 1, 0], [0, 0, 1], [-(rate**3), -3 * rate**2, -3 * rate]], np.float32)
    prior = np.array([[s, 0, -kappa], [0, kappa, 0], [-kappa, 0, 25 * s / length**4]], np.float32)
    A = exponential(F, np.eye(3, dtype=np.float32))
    H = np.eye(1, 3, dtype=np.float32)
    m, P, L = np.zeros((3, 1), np.float32), prior, np.zeros((1, 1), np.float32)
    for observed in y:
        m = A @ m
        P = A @ (P - prior) @ A.T + prior
        S = r + H @ P @ H.T
        v = observed - H @ m
        L = L - (v * v / S + np.log(2 * math.pi * S)) / 2
        K = P @ H.T / S
        m = m + K @ v
        P = P - K @ S @ K.T
    return L[0, 0]


def numpy(inputs: Inputs) -> Step:
    return lambda: log_likelihood(inputs.y, inputs.parameters)


def cpp(inputs: Inputs) -> Step:
    run = native.library(Path(__file__).with_name("filter.cpp")).log_likelihood
    run.restype = ctypes.c_float
    y, parameters = (np.ctypeslib.as_ctypes(array) for array in (inputs.y, inputs.parameters))
    length = ctypes.c_int64(len(inputs.y))
    return lambda: run(y, length, parameters)
