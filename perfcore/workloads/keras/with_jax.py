"""Keras 3 on JAX."""

from perfcore.workloads.keras.back_ends import imported

library = imported("jax")
