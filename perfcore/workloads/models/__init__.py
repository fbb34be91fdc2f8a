"""A GPT-style transformer and a residual convolutional network, large enough that kernel time dominates."""

from __future__ import annotations

import platform
from collections.abc import Mapping

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import COMPILER, TORCH_COMPILE, Need, Package

# The number of sequences or images in one batch.
BATCH = {"gpt": 4, "resnet": 16}

# TensorFlow 2.11 introduced the current Keras optimizers. The torch and JAX versions are the first with
# built-in attention.
_TENSORFLOW = (Package("tensorflow", since="2.11"),)
_TORCH = (Package("torch", since="2.0"),)
_JAX = (Package("jax", since="0.4.31"),)


class _Glibc(Need):
    def unmet(self, packages: Mapping[str, str]) -> str | None:
        return None if platform.libc_ver()[0] == "glibc" else "needs glibc, whose malloc it configures"


def _operation(network: str, work: str, title: str) -> Operation:
    kind = work.capitalize()
    modes = (
        Mode("tf_function", f"with_tensorflow.traced_{work}", _TENSORFLOW),
        Mode("tf_xla", f"with_tensorflow.xla_{work}", _TENSORFLOW),
        Mode("torch_eager", f"with_torch.eager_{work}", _TORCH),
        Mode("torch_tuned", f"with_torch.tuned_{work}", (*_TORCH, _Glibc())),
        Mode("torch_compile", f"with_torch.compiled_{work}", TORCH_COMPILE),
        Mode("jax_jit", f"with_jax.jit_{work}", _JAX),
        Mode("matmul_floor", "floor.products", (COMPILER,), task=f"{network.capitalize()}{kind}Floor"),
    )
    headline = ["tf_function", "torch_eager", "jax_jit"]
    if network == "resnet":
        # Page faults make torch_eager vary too much between processes to show a small change.
        headline.append("torch_tuned")
    return Operation(
        f"{network}_{work}",
        task=f"{network.capitalize()}{kind}",
        version="1",
        sizes=("small",),
        modes=modes,
        headline=tuple(f"{mode}/small" for mode in headline),
        examples={"small": BATCH[network]},
        title=title,
    )


OPERATIONS = (
    _operation("gpt", "inference", "A transformer's inference"),
    _operation("gpt", "training", "A transformer's training step"),
    _operation("resnet", "inference", "A convolutional network's inference"),
    _operation("resnet", "training", "A convolutional network's training step"),
)
