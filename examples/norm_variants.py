"""Three ways to one answer, as asv benchmarks.

perfcore survey examples/norm_variants.py -r baseline --relative-to time_numpy
"""

import math

import numpy as np

ITEMS = [k / 1000 for k in range(1000)]
ARRAY = np.array(ITEMS)


def time_loop():
    return math.sqrt(sum(x * x for x in ITEMS))


def time_numpy():
    return np.linalg.norm(ARRAY)


def time_numpy_from_list():
    return np.linalg.norm(ITEMS)
