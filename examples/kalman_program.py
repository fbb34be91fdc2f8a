"""A whole program: filter a noisy track with a constant-velocity Kalman filter in TensorFlow.

perfcore compare tensorflow-2.3 tensorflow-latest examples/kalman_program.py -- 500
"""

import sys

import numpy as np
import tensorflow as tf

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200
positions = 0.5 * np.arange(steps) + np.random.RandomState(0).standard_normal(steps)

move = tf.constant([[1.0, 1.0], [0.0, 1.0]])
observe = tf.constant([[1.0, 0.0]])
state, covariance = tf.zeros((2, 1)), tf.eye(2)
for position in positions:
    state = move @ state
    covariance = move @ covariance @ tf.transpose(move) + 0.001 * tf.eye(2)
    gain = covariance @ tf.transpose(observe) / (observe @ covariance @ tf.transpose(observe) + 1.0)
    state += gain * (float(position) - observe @ state)
    covariance -= gain @ observe @ covariance

print(f"velocity: {float(state[1, 0]):.2f}")
