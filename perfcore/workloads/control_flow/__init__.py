"""A scalar loop with branches, whose time is almost all framework overhead."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import COMPILER, TORCH_COMPILE, TORCHSCRIPT, XLA, Package

_SAVED_MODEL = Package("tensorflow", since="1.14")

OPERATIONS = (
    Operation(
        "fizzbuzz",
        task="FizzBuzzTask",
        version="1",
        sizes=("small", "full"),
        modes=(
            Mode("python", "baselines.python"),
            Mode("numpy", "baselines.numpy_scalars"),
            Mode("numpy_vectorized", "baselines.numpy_vectorized"),
            Mode("cpp", "baselines.cpp", (COMPILER,)),
            Mode("tf_session", "with_tensorflow.session"),
            Mode("tf_eager", "with_tensorflow.eager"),
            Mode("tf_function", "with_tensorflow.traced"),
            Mode("tf_raw_ops", "with_tensorflow.raw_ops"),
            Mode("tf_saved_model", "with_tensorflow.saved_model", (_SAVED_MODEL,)),
            Mode("tf_xla", "with_tensorflow.xla", (XLA,)),
            Mode("tf_saved_model_xla", "with_tensorflow.saved_model_xla", (XLA,)),
            Mode("tf_function_constant", "with_tensorflow.traced_constant"),
            Mode("tf_xla_constant", "with_tensorflow.xla_constant", (XLA,)),
            Mode("tf_vectorized", "with_tensorflow.vectorized"),
            Mode("torch_eager", "with_torch.eager"),
            Mode("torch_script", "with_torch.script", (TORCHSCRIPT,)),
            Mode("torch_script_cpp", "with_torch.script_from_cpp", (TORCHSCRIPT, COMPILER)),
            Mode("torch_compile", "with_torch.compiling", TORCH_COMPILE),
            Mode("torch_vectorized", "with_torch.vectorized"),
            Mode("jax_eager", "with_jax.eager"),
            Mode("jax_jit", "with_jax.jit"),
            Mode("jax_vectorized", "with_jax.vectorized"),
        ),
        # The XLA modes use `full`, because at `small` the cost of the call hides the cost of the loop.
        headline=(
            "python/full",
            "tf_session/small",
            "tf_function/small",
            "tf_xla/full",
            "torch_eager/small",
            "torch_script/small",
            "jax_eager/small",
            "jax_jit/full",
        ),
        title="A scalar loop with branches",
    ),
    Operation(
        "accumulate",
        task="AccumulateTask",
        version="1",
        sizes=("small", "full"),
        modes=(
            Mode("numpy", "baselines.numpy_matrices"),
            Mode("tf_function", "with_tensorflow.traced_matrices"),
            Mode("tf_xla", "with_tensorflow.xla_matrices", (XLA,)),
            Mode("torch_eager", "with_torch.eager_matrices"),
            Mode("torch_compile", "with_torch.compiling_matrices", TORCH_COMPILE),
            Mode("jax_eager", "with_jax.eager_matrices"),
            Mode("jax_jit", "with_jax.jit_matrices"),
        ),
        title="A loop that adds to matrices",
    ),
)
