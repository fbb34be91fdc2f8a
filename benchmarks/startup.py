from typing import Any

from ._harness import Cases, case_names, tracked

_MODES = ["numpy", "tf_eager", "torch_eager", "jax_eager"]


class Import(Cases):
    """A new process, timed from its start until it has imported the framework."""

    version = "1"
    params = case_names("startup.import", _MODES, ["small"])
    # Every call is already a new process, so a second round would only repeat the warm-up.
    rounds = 1

    # A `peakmem_` benchmark would measure the parent process instead of the new one.
    @tracked("bytes", rounds=2)
    def track_peak_memory(self, name: str) -> Any:
        return self.sample("peak_memory")


class FirstOperation(Import):
    """A new process, timed from its start until a first small matrix product is in host memory."""

    params = case_names("startup.first_operation", _MODES, ["small"])

    @tracked("seconds", rounds=2)
    def track_operation_alone(self, name: str) -> Any:
        return self.sample("own_time")
