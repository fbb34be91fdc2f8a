from typing import Any

from ._harness import Cases, case_names, tracked

_MODES = [
    *("tf_session", "tf_eager", "tf_function", "tf_function_python_args", "tf_xla", "tf_tuned"),
    *("torch_eager", "torch_script", "torch_compile", "torch_tuned"),
    *("jax_eager", "jax_jit", "jax_tuned"),
]


class Act(Cases):
    """The agent's action for one observation, which shows the cost of one call into the framework."""

    version = "1"
    params = case_names("lac.act", _MODES, ["small"])


class Update(Cases):
    """One update of the actor, the critic and both Lagrange multipliers, on a batch of 256 rows."""

    version = "1"
    params = case_names("lac.update", [*_MODES, "matmul_floor"], ["small"])


class Cycle(Cases):
    """One training cycle: several environment steps, followed by several updates."""

    version = "1"
    params = case_names("lac.cycle", _MODES, ["small", "full"])


class Train(Cases):
    """A whole training run, starting from the initial weights."""

    version = "1"
    params = case_names("lac.train", _MODES, ["small", "full"])

    @tracked("cost")
    def track_cost(self, name: str) -> Any:
        return self.case.measure("cost")

    @tracked("graphs")
    def track_traces(self, name: str) -> Any:
        return self.case.measure("traces")

    @tracked("share", rounds=2)
    def track_share_acting(self, name: str) -> Any:
        return self.sample("share_acting")

    @tracked("share", rounds=2)
    def track_share_simulating(self, name: str) -> Any:
        return self.sample("share_simulating")

    @tracked("share", rounds=2)
    def track_share_sampling(self, name: str) -> Any:
        return self.sample("share_sampling")

    @tracked("share", rounds=2)
    def track_share_updating(self, name: str) -> Any:
        return self.sample("share_updating")
