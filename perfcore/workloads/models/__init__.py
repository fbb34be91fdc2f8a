"""A GPT-style transformer and a residual convolutional network, large enough that kernel time dominates."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import COMPILER, TORCH_COMPILE, Package

# The number of sequences or images in one batch.
BATCH = {"gpt": 4, "resnet": 16}

# TensorFlow 2.11 introduced the current Keras optimizers. The torch and JAX versions are the first with
# built-in attention.
_TENSORFLOW = (Package("tensorflow", since="2.11"),)
_TORCH = (Package("torch", since="2.0"),)
_JAX = (Package("jax", since="0.4.31"),)


def _operation(network: str, work: str, title: str) -> Operation:
    kind = work.capitalize()
    modes = (
        Mode("tf_function", f"with_tensorflow.traced_{work}", _TENSORFLOW),
        Mode("tf_xla", f"with_tensorflow.xla_{work}", _TENSORFLOW),
        Mode("torch_eager", f"with_torch.eager_{work}", _TORCH),
        Mode("torch_compile", f"with_torch.compiled_{work}", TORCH_COMPILE),
        Mode("jax_jit", f"with_jax.jit_{work}", _JAX),
        Mode("matmul_floor", "floor.products", (COMPILER,), task=f"{network.capitalize()}{kind}Floor"),
    )
    return Operation(
        f"{network}_{work}",
        task=f"{network.capitalize()}{kind}",
        version="1",
        sizes=("small",),
        modes=modes,
        headline=("tf_function/small", "torch_eager/small", "jax_jit/small"),
        examples={"small": BATCH[network]},
        title=title,
    )


OPERATIONS = (
    _operation("gpt", "inference", "A transformer's inference"),
    _operation("gpt", "training", "A transformer's training step"),
    _operation("resnet", "inference", "A convolutional network's inference"),
    _operation("resnet", "training", "A convolutional network's training step"),
)
