"""A transposed convolution over a signal cut in two, at another place in each call, so the lengths change.

Report: https://github.com/pytorch/pytorch/issues/133304
Package: torch
Fast: 1.13.1
Slow: 2.4.1
Cause: The operation now goes to oneDNN, which searches for a kernel again for each length it has not cached.
Remedy: Set torch.backends.mkldnn.enabled to False.
"""

import itertools
from typing import Any, Callable

import numpy as np
import torch

CHANNELS, FRAMES, WIDTH, HOP = 258, 1700, 256, 64
SAMPLES = (FRAMES - 1) * HOP + WIDTH
CUTS = range(250, 850)  # 1,200 lengths in all: more than the 1,024 that oneDNN's cache holds.
RANDOM = np.random.RandomState(0)
# Small whole numbers add up exactly, so the answer does not depend on the cut.
SPECTRA = RANDOM.randint(-3, 4, (1, CHANNELS, FRAMES)).astype(np.float32)
BASIS = RANDOM.randint(-3, 4, (CHANNELS, 1, WIDTH)).astype(np.float32)


def setup() -> Callable[[], Any]:
    spectra, basis, cuts = torch.tensor(SPECTRA), torch.tensor(BASIS), itertools.cycle(CUTS)

    def step() -> Any:
        cut, signal = next(cuts), torch.zeros(SAMPLES)
        for start, stop in (0, cut), (cut, FRAMES):
            part = torch.nn.functional.conv_transpose1d(spectra[:, :, start:stop], basis, stride=HOP)[0, 0]
            signal[start * HOP : start * HOP + len(part)] += part
        return signal.numpy()

    return step


def expected() -> Any:
    signal = np.zeros(SAMPLES)
    for index, frame in enumerate(SPECTRA[0].T.astype(np.float64) @ BASIS[:, 0]):
        signal[index * HOP : index * HOP + WIDTH] += frame
    return signal
