"""Keras 3 on torch."""

from perfcore.workloads.keras.back_ends import imported

library = imported("torch")
