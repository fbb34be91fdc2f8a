"""The classes with which a workload declares its cases. They import neither NumPy nor a framework."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from perfcore.workloads.defects import known_defect
from perfcore.workloads.needs import Need, Package

# The name of a framework's mode starts with one of these prefixes. The code that a framework's modes share is
# in the module PREFIX_versions.
FRAMEWORK_OF_PREFIX = {"tf": "tensorflow", "torch": "torch", "jax": "jax"}


@dataclass(frozen=True)
class Mode:
    """An execution mode for a built-in benchmark, such as `tf_xla` (TensorFlow compiled with XLA).

    `builder` names the function or class that sets the mode up, as `module.attribute` within the
    workload's package. `needs` lists what the mode requires. A name that starts with `tf`, `torch`
    or `jax` also makes it require that framework.
    """

    name: str
    builder: str
    needs: tuple[Need, ...] = ()
    # A task class to use instead of the operation's. A floor mode sets this: it gives a lower bound on the
    # time by doing only the matrix products, so its answer is different.
    task: str = ""

    @property
    def prefix(self) -> str:
        return self.name.partition("_")[0]

    @property
    def framework(self) -> str | None:
        return FRAMEWORK_OF_PREFIX.get(self.prefix)


@dataclass(frozen=True)
class Operation:
    """A computation that a workload times, with its input sizes and its implementations (`modes`).

    `task` names the class, in the workload's `task` module, that prepares the inputs and checks the
    answer. Increase `version` when that class changes what is measured.
    """

    name: str
    task: str
    version: str
    sizes: tuple[str, ...]
    modes: tuple[Mode, ...]
    headline: tuple[str, ...] = ()
    # The number of examples in one step, by size. Set only if speed is quoted in examples per second.
    examples: Mapping[str, int] | None = None
    needs: tuple[Need, ...] = ()
    # The name of a file in the workload that only this operation uses, if there is one.
    file: str = ""
    # A few words that describe the operation to a reader who does not know the workload.
    title: str = ""
    # Whether the code ignores the requested device. Such an operation is skipped on a GPU, because it would
    # report a CPU's time as the GPU's.
    cpu_only: bool = False

    def cases(self, workload: str) -> Iterator[Case]:
        return (Case(workload, self, mode, size) for mode in self.modes for size in self.sizes)


@dataclass(frozen=True)
class Case:
    """One built-in benchmark: a computation, a way to run it (such as eager), and an input size."""

    workload: str
    operation: Operation
    mode: Mode
    size: str

    @property
    def name(self) -> str:
        return f"{self.workload}.{self.operation.name}/{self.mode.name}/{self.size}"

    @property
    def title(self) -> str:
        title = self.operation.title or f"{self.workload}.{self.operation.name}"
        return f"{title} ({self.mode.name})" if self.operation.modes[1:] else title

    @property
    def headline(self) -> bool:
        return f"{self.mode.name}/{self.size}" in self.operation.headline

    @property
    def task_name(self) -> str:
        """The case's name without its implementation (such as `jax_jit`), as in `kalman.filter/small`."""
        return f"{self.workload}.{self.operation.name}/{self.size}"

    def can_replace(self, other: Case) -> bool:
        """Return whether this case is another way to do the work of `other` in the same framework.

        Some execution modes do not count. Modes named `*_constant` compute their result while the
        graph is traced, and lower bounds such as `matmul_floor` do only part of the work.
        """
        alike = (self.task_name, self.mode.framework) == (other.task_name, other.mode.framework)
        return alike and self != other and not (self.mode.task or self.mode.name.endswith("_constant"))

    def why_skipped(self, packages: Mapping[str, str], device: str = "cpu") -> str | None:
        """Return the reason why this case cannot run with these packages on this device, or None."""
        framework = self.mode.framework
        if device != "cpu" and (self.operation.cpu_only or not framework):
            return "runs on the CPU only"
        for need in (*([Package(framework)] if framework else []), *self.mode.needs, *self.operation.needs):
            unmet = need.unmet(packages)
            if unmet:
                return unmet
        return known_defect(self.name, packages)
