"""One training step of L2HMC, a sampler that learns its own leapfrog: thousands of tiny operations."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import XLA

CHAINS = {"small": 10, "10": 10, "25": 25, "50": 50, "100": 100, "200": 200}

OPERATIONS = (
    Operation(
        "train_step",
        task="TrainStep",
        version="1",
        sizes=tuple(CHAINS),
        modes=(
            Mode("tf_session", "with_tensorflow.SessionSampler"),
            Mode("tf_eager", "with_tensorflow.EagerSampler"),
            Mode("tf_function", "with_tensorflow.TracedSampler"),
            Mode("tf_xla", "with_tensorflow.XlaSampler", (XLA,)),
            Mode("tf_tuned", "with_tensorflow.TunedSampler", (XLA,)),
            Mode("torch_eager", "with_torch.EagerSampler"),
            Mode("torch_tuned", "with_torch.TunedSampler"),
        ),
        headline=("tf_eager/small", "torch_eager/small"),
        examples=CHAINS,
    ),
)
