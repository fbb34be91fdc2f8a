"""A transposed convolution with a long kernel and stride, as in an inverse short-time Fourier transform.

Report: https://github.com/pytorch/pytorch/issues/120982
Package: torch
Fast: 1.13.1
Slow: 2.2.2
Cause: The operation now goes to oneDNN, whose strided kernel and weight reordering are slow at this shape.
Remedy: Set torch.backends.mkldnn.enabled to False.
"""

from typing import Any, Callable

import numpy as np
import torch

CHANNELS, FRAMES, WIDTH, HOP = 514, 224, 512, 128
RANDOM = np.random.RandomState(0)
SPECTRA = RANDOM.randn(1, CHANNELS, FRAMES).astype(np.float32)
BASIS = (RANDOM.randn(CHANNELS, 1, WIDTH) / 50).astype(np.float32)


def setup() -> Callable[[], Any]:
    spectra, basis = torch.tensor(SPECTRA), torch.tensor(BASIS)
    return lambda: torch.nn.functional.conv_transpose1d(spectra, basis, stride=HOP)[0, 0].numpy()


def expected() -> Any:
    signal = np.zeros((FRAMES - 1) * HOP + WIDTH)
    for index, frame in enumerate(SPECTRA[0].T.astype(np.float64) @ BASIS[:, 0]):
        signal[index * HOP : index * HOP + WIDTH] += frame
    return signal
