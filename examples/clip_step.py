"""A file whose setup() returns the function to time.

perfcore bisect numpy 1.16 1.26 examples/clip_step.py
"""

import numpy as np


def setup():
    action = np.linspace(-2, 2, 6)
    return lambda: np.clip(action, -1, 1)
