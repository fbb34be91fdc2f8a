"""The float64 reference for the log likelihood that the Kalman filter benchmarks compute.

In these functions, `parameters` holds the noise variance, prior variance and length scale.
"""

from __future__ import annotations

import math

import numpy as np

from perfcore.workloads.task import Array

# The dense form takes O(n³) time, so longer series use the recursion.
_DENSE_UP_TO = 500


def dense(y: Array, parameters: Array) -> float:
    """Return the Gaussian log density from the full covariance matrix, independently of any filter."""
    r, s, length = parameters
    times = np.arange(len(y))
    d = math.sqrt(5) / length * np.abs(times[:, None] - times)
    covariance = s * (1 + d + d**2 / 3) * np.exp(-d) + r * np.eye(len(y))
    misfit = y @ np.linalg.solve(covariance, y)
    return float(-(misfit + np.linalg.slogdet(covariance)[1] + len(y) * math.log(2 * math.pi)) / 2)


def recursive(y: Array, parameters: Array) -> float:
    """Return the log likelihood from the Kalman recursion, in linear time."""
    r, s, length = parameters
    rate, kappa = math.sqrt(5) / length, 5 * s / (3 * length**2)
    # The drift matrix F has the triple eigenvalue -rate, so N = F + rate I has N³ = 0. The series for the
    # exponential is therefore exact after three terms.
    N = np.array([[rate, 1, 0], [0, rate, 1], [-(rate**3), -3 * rate**2, -2 * rate]])
    A = math.exp(-rate) * (np.eye(3) + N + N @ N / 2)
    prior = np.array([[s, 0, -kappa], [0, kappa, 0], [-kappa, 0, 25 * s / length**4]])
    (a, b, c), (d, e, f), (g, h, i) = A.tolist()
    P, settled = prior, False
    total = position = speed = acceleration = 0.0
    for observed in y.tolist():
        # The covariances do not depend on y. Once they have converged, the gain is constant too.
        if not settled:
            predicted = A @ (P - prior) @ A.T + prior
            S = float(r + predicted[0, 0])
            gain = predicted[:, 0] / S
            previous, P = P, predicted - S * np.outer(gain, gain)
            settled = bool(np.abs(P - previous).max() <= 1e-15 * np.abs(P).max())
            (k0, k1, k2), normaliser = gain.tolist(), math.log(2 * math.pi * S)
        v = observed - (a * position + b * speed + c * acceleration)
        position, speed, acceleration = (
            observed - v + k0 * v,
            d * position + e * speed + f * acceleration + k1 * v,
            g * position + h * speed + i * acceleration + k2 * v,
        )
        total -= (v * v / S + normaliser) / 2
    return total


def log_likelihood(y: Array, parameters: Array) -> float:
    return dense(y, parameters) if len(y) <= _DENSE_UP_TO else recursive(y, parameters)


def derivatives(y: Array, parameters: Array) -> list[float]:
    """Return the log likelihood's derivative with respect to each parameter, by central differences."""
    h = 1e-5
    return [
        (log_likelihood(y, parameters + shift) - log_likelihood(y, parameters - shift)) / (2 * h)
        for shift in h * np.eye(3)
    ]
