"""A Lyapunov actor-critic agent that learns to steer a gene oscillator: small networks, short steps."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import TORCH_COMPILE, TORCHSCRIPT, XLA, Package

_GYM = (Package("gym", since="0.26"),)
_MODES = (
    Mode("tf_session", "with_session.SessionAgent"),
    Mode("tf_eager", "with_tensorflow.EagerAgent"),
    Mode("tf_function", "with_tensorflow.TracedAgent"),
    Mode("tf_function_python_args", "with_tensorflow.RetracedAgent"),
    Mode("tf_xla", "with_tensorflow.XlaAgent", (XLA,)),
    Mode("tf_tuned", "tuned_tensorflow.TunedAgent", (XLA,)),
    Mode("torch_eager", "with_torch.EagerAgent"),
    Mode("torch_script", "with_torch.ScriptedAgent", (TORCHSCRIPT,)),
    Mode("torch_compile", "with_torch.CompiledAgent", TORCH_COMPILE),
    Mode("torch_tuned", "tuned_torch.TunedAgent"),
)
_FLOOR = Mode("matmul_floor", "floor.products", task="Products")

OPERATIONS = (
    Operation(
        "act", "Act", "1", ("small",), _MODES, headline=("tf_session/small", "torch_eager/small"), needs=_GYM
    ),
    Operation(
        "update",
        "Update",
        "1",
        ("small",),
        (*_MODES, _FLOOR),
        headline=("tf_function/small", "torch_eager/small"),
        needs=_GYM,
    ),
    Operation(
        "cycle",
        "Cycle",
        "1",
        ("small", "full"),
        _MODES,
        headline=("tf_session/small", "torch_tuned/small"),
        needs=_GYM,
    ),
    Operation("train", "Train", "1", ("small", "full"), _MODES, needs=_GYM),
)
