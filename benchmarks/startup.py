from typing import Any

from ._harness import Cases, case_names, tracked

_MODES = ["numpy", "tf_eager", "torch_eager", "jax_eager"]


class Import(Cases):
    """A fresh process, from its start until the framework is imported."""

    version = "1"
    params = case_names("startup.import", _MODES, ["small"])
    # Every call is a new process already, so a second round would add nothing but its warm-up.
    rounds = 1

    # Not a `peakmem_`, which would give the peak of the process that starts the fresh one.
    @tracked("bytes", rounds=2)
    def track_peak_memory(self, name: str) -> Any:
        return self.sample("peak_memory")


class FirstOperation(Import):
    """The same, until the first small product is on the host."""

    params = case_names("startup.first_operation", _MODES, ["small"])

    @tracked("seconds", rounds=2)
    def track_operation_alone(self, name: str) -> Any:
        return self.sample("own_time")
