"""A Lyapunov actor-critic agent that learns to control a gene oscillator, with small networks."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import TORCH_COMPILE, TORCHSCRIPT, XLA, Package

_GYM = (Package("gym", since="0.26"),)
_MODES = (
    Mode("tf_session", "with_session.TfSessionAgent"),
    Mode("tf_eager", "with_tensorflow.TfEagerAgent"),
    Mode("tf_function", "with_tensorflow.TfTracedAgent"),
    Mode("tf_function_python_args", "with_tensorflow.TfRetracedAgent"),
    Mode("tf_xla", "with_tensorflow.TfXlaAgent", (XLA,)),
    Mode("tf_tuned", "tuned_tensorflow.TfTunedAgent", (XLA,)),
    Mode("torch_eager", "with_torch.TorchEagerAgent"),
    Mode("torch_script", "with_torch.TorchScriptedAgent", (TORCHSCRIPT,)),
    Mode("torch_compile", "with_torch.TorchCompiledAgent", TORCH_COMPILE),
    Mode("torch_tuned", "tuned_torch.TorchTunedAgent"),
    Mode("jax_eager", "with_jax.JaxEagerAgent"),
    Mode("jax_jit", "with_jax.JaxJitAgent"),
    Mode("jax_tuned", "tuned_jax.JaxTunedAgent"),
)
_FLOOR = Mode("matmul_floor", "floor.products", task="ProductsTask")

OPERATIONS = (
    Operation(
        "act",
        "ActTask",
        "1",
        ("small",),
        _MODES,
        headline=("tf_session/small", "torch_eager/small", "jax_jit/small"),
        needs=_GYM,
        title="A small agent's action",
    ),
    Operation(
        "update",
        "UpdateTask",
        "1",
        ("small",),
        (*_MODES, _FLOOR),
        headline=("tf_function/small", "torch_eager/small", "jax_jit/small"),
        needs=_GYM,
        title="A small agent's update",
    ),
    Operation(
        "cycle",
        "CycleTask",
        "1",
        ("small", "full"),
        _MODES,
        headline=("tf_session/small", "torch_tuned/small"),
        needs=_GYM,
        title="A cycle of a small agent's training",
    ),
    Operation(
        "train",
        "TrainTask",
        "1",
        ("small", "full"),
        _MODES,
        needs=_GYM,
        title="A small agent's whole training",
    ),
)
