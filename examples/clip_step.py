import numpy as np


def setup():
    action = np.linspace(-2, 2, 6)
    return lambda: np.clip(action, -1, 1)
