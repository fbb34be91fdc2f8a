"""A Kalman filter for the likelihood of a Matérn-5/2 process: a long chain of 3 x 3 matrix products."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import COMPILER, TORCH_COMPILE, TORCHSCRIPT, XLA, Package, Program

OCTAVE = Program("Octave", ("octave-cli", "octave"))
MATLAB = Program("Matlab", ("matlab",))

_FRAMEWORK_MODES = (
    Mode("tf_session", "with_tensorflow.session"),
    Mode("tf_eager", "with_tensorflow.eager"),
    Mode("tf_function", "with_tensorflow.traced"),
    Mode("tf_saved_model", "with_tensorflow.saved_model", (Package("tensorflow", since="1.14"),)),
    Mode("tf_xla", "with_tensorflow.xla", (XLA,)),
    Mode("tf_scan", "with_tensorflow.scan"),
    Mode("torch_eager", "with_torch.eager"),
    Mode("torch_script", "with_torch.script", (TORCHSCRIPT,)),
    Mode("torch_compile", "with_torch.compiling", TORCH_COMPILE),
    Mode("torch_scan", "with_torch.scan"),
    Mode("jax_eager", "with_jax.eager"),
    Mode("jax_jit", "with_jax.jit"),
    Mode("jax_tuned", "with_jax.tuned"),
)

OPERATIONS = (
    Operation(
        "filter",
        task="FilterTask",
        version="1",
        sizes=("small", "full"),
        modes=(
            Mode("numpy", "baselines.numpy"),
            Mode("cpp", "baselines.cpp", (COMPILER,)),
            Mode("octave", "with_octave.octave", (OCTAVE,)),
            Mode("matlab", "with_octave.matlab", (MATLAB,)),
            *_FRAMEWORK_MODES,
        ),
        headline=(
            "cpp/full",
            "tf_eager/small",
            "tf_function/small",
            "tf_xla/full",
            "torch_eager/small",
            "torch_script/small",
            "torch_scan/full",
            "jax_jit/full",
        ),
        title="A Kalman filter",
    ),
    Operation(
        "gradient",
        task="GradientTask",
        version="1",
        sizes=("small", "full"),
        modes=_FRAMEWORK_MODES,
        headline=("torch_eager/small",),
        title="A Kalman filter's gradient",
    ),
)
