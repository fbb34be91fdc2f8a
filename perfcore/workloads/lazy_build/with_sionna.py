"""The routine in the real Sionna block of the report."""

from typing import Any

import sionna.phy

from perfcore.workloads.lazy_build.routine import Call, Job, design
from perfcore.workloads.lazy_build.with_tensorflow import called
from perfcore.workloads.tf_versions import Tensor


class Designed(sionna.phy.Block):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        super().__init__(precision="double")
        self.job = job

    def build(self, *shapes: Any) -> None:
        self.x = design(self.job)

    def call(self, gain: Tensor) -> Tensor:
        return gain * self.x


def eager() -> Call:
    return called(Designed, trace=False)


def traced() -> Call:
    return called(Designed, trace=True)
