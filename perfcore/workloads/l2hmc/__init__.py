"""A training step of L2HMC, a sampler that learns its leapfrog integrator: thousands of tiny operations."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import TORCH_COMPILE, XLA

CHAINS = {"small": 10, "10": 10, "25": 25, "50": 50, "100": 100, "200": 200}

OPERATIONS = (
    Operation(
        "train_step",
        task="TrainStepTask",
        version="1",
        sizes=tuple(CHAINS),
        modes=(
            Mode("tf_session", "with_tensorflow.TfSessionSampler"),
            Mode("tf_eager", "with_tensorflow.TfEagerSampler"),
            Mode("tf_function", "with_tensorflow.TfTracedSampler"),
            Mode("tf_xla", "with_tensorflow.TfXlaSampler", (XLA,)),
            Mode("tf_tuned", "with_tensorflow.TfTunedSampler", (XLA,)),
            Mode("torch_eager", "with_torch.TorchEagerSampler"),
            Mode("torch_compile", "with_torch.TorchCompiledSampler", TORCH_COMPILE),
            Mode("torch_tuned", "with_torch.TorchTunedSampler"),
            Mode("jax_eager", "with_jax.JaxEagerSampler"),
            Mode("jax_jit", "with_jax.JaxJitSampler"),
            Mode("jax_tuned", "with_jax.JaxTunedSampler"),
        ),
        headline=("tf_eager/small", "torch_eager/small"),
        examples=CHAINS,
        title="A learned sampler's training step",
    ),
)
