"""The benchmark's NumPy routine inside a real Sionna block.

Sionna is the library in which this slowdown was reported.
"""

from typing import Any

import sionna.phy

from perfcore.workloads.lazy_build.routine import Call, DesignJob, design
from perfcore.workloads.lazy_build.with_tensorflow import called
from perfcore.workloads.tf_versions import Tensor


class DesignedBlock(sionna.phy.Block):  # type: ignore[misc]
    def __init__(self, job: DesignJob) -> None:
        super().__init__(precision="double")
        self.job = job

    def build(self, *shapes: Any) -> None:
        self.x = design(self.job)

    def call(self, gain: Tensor) -> Tensor:
        return gain * self.x


def eager() -> Call:
    return called(DesignedBlock, trace=False)


def traced() -> Call:
    return called(DesignedBlock, trace=True)
