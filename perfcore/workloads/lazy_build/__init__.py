"""A layer whose first call runs plain NumPy code, which TensorFlow's AutoGraph makes ten times slower."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import TORCH_COMPILE, Package

_SIONNA = (Package("sionna", since="1.0"),)

OPERATIONS = (
    Operation(
        "build",
        task="BuildTask",
        version="1",
        sizes=("small", "full"),
        modes=(
            Mode("python", "routine.python"),
            Mode("tf_init_scope", "with_tensorflow.init_scope"),
            Mode("tf_block_eager", "with_tensorflow.block_eager"),
            Mode("tf_keras_eager", "with_keras.eager"),
            Mode("tf_keras_traced", "with_keras.traced"),
            Mode("tf_block_traced", "with_tensorflow.block_traced"),
            Mode("tf_traced_init_scope", "with_tensorflow.traced_init_scope"),
            Mode("tf_traced", "with_tensorflow.traced"),
            Mode("tf_block_traced_no_autograph", "with_tensorflow.block_traced_no_autograph"),
            Mode("tf_sionna_eager", "with_sionna.eager", _SIONNA),
            Mode("tf_sionna_traced", "with_sionna.traced", _SIONNA),
            Mode("torch_eager", "with_torch.eager"),
            Mode("torch_compile", "with_torch.compiling", TORCH_COMPILE),
        ),
        headline=("tf_block_traced/small", "torch_eager/small"),
        title="A layer that builds itself with NumPy",
    ),
)
