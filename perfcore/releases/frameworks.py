"""All that the host knows of each framework. The worker's half is in `perfcore/worker/frameworks/`."""

import platform
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from perfcore.support.errors import PerfcoreError

Sign = Literal[
    "hashing",
    "xla",
    "kernels",
    "threads",
    "spare cores",
    "collection",
    "page faults",
    "data loading",
    "modules",
]


@dataclass(frozen=True)
class Switch:
    """A change that `explain` tries `when` a profile shows a sign. `analyses/explain/remedies.py` has those.

    It is some `code` that runs first, some `variables` with their values, or a number of `threads`. A value
    that is a flag joins those already set. The `label` tells the user what to do, if the change does not.
    """

    when: Sign
    code: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    threads: int = 0
    label: str = ""


@dataclass(frozen=True)
class Framework:
    """A framework's names, builds and variables. The last of its `distributions` is the one for a GPU."""

    name: str
    title: str
    # The top-level packages whose Python counts as its overhead.
    packages: tuple[str, ...]
    # The words for it in a side.
    spellings: tuple[str, ...]
    distributions: tuple[str, ...]
    nightlies: tuple[str, ...]
    oldest: tuple[int, ...]
    # The distribution with its compiled code, if that is another. It has to be of a matching version.
    binaries: str = ""
    # Where patches brought features, those that the catalogue has in place of their minor release.
    patches: tuple[tuple[int, int, int], ...] = ()
    # What the Keras workload needs beside it, each with the first version whose release gets it.
    extras: Mapping[str, str] = field(default_factory=dict)
    # The minor releases that are measured when none is named.
    defaults: tuple[str, ...] = ()
    # Its CPU build is a local version such as 2.13.0+cpu, which uv finds with --NAME-backend.
    local_cpu_build: bool = False
    # By its version, the requirement for its GPU build; and for its CPU build, where the name is not enough.
    gpu_requirement: Callable[[str], str] | None = None
    cpu_requirement: Callable[[str], str | None] = lambda version: None
    # Among a side's packages, the one that keeps it off the GPU, if any does.
    cpu_only: Callable[[Mapping[str, str]], str | None] = lambda packages: None
    # Those that hold its number of threads; and those that are set unless the user has set them.
    thread_variables: tuple[str, ...] = ()
    usual_variables: Mapping[str, str] = field(default_factory=dict)
    # Those that keep it on the CPU, where hiding CUDA's devices is not enough.
    cpu_variables: Mapping[str, str] = field(default_factory=dict)
    switches: tuple[Switch, ...] = ()
    # By a variable that holds flags, code that makes it read that. Given --help, it then lists them.
    flag_variables: Mapping[str, str] = field(default_factory=dict)


def _tensorflow_for_gpu(version: str) -> str:
    if Version(version) < Version("2.1"):
        return f"tensorflow-gpu=={version}"
    # Before 2.14 the CUDA libraries have to come from the system.
    return f"tensorflow{'[and-cuda]' * (Version(version) >= Version('2.14'))}=={version}"


def _tensorflow_for_cpu_only(packages: Mapping[str, str]) -> str | None:
    # Before 1.15 the plain name was the CPU build's, and it was again in 2.0.
    plain = re.match(r"(1\.(\d|1[0-4])|2\.0)\.", packages.get("tensorflow", ""))
    names = ["tensorflow-cpu", "tf-nightly-cpu", *(["tensorflow"] if plain else [])]
    return None if "tensorflow-gpu" in packages else next(filter(packages.get, names), None)


def _jax_for_cpu(version: str) -> str | None:
    # Before 0.4.30 only an extra asks for jaxlib.
    return f"jax[cpu]=={version}" if Version(version) < Version("0.4.30") else None


def _jax_for_cpu_only(packages: Mapping[str, str]) -> str | None:
    has_plugin = any(re.fullmatch(r"jax-\w+-plugin", name) for name in packages)
    return "jaxlib" if "+" not in packages.get("jaxlib", "+") and not has_plugin else None


_OLD_XLA_RUNTIME = Switch("xla", variables=(("XLA_FLAGS", "--xla_cpu_use_thunk_runtime=false"),))
_TENSORFLOW_COMPILES = "import tensorflow as tf; tf.function(lambda x: x + x, jit_compile=True)(tf.ones(1))"
_TORCH_LOADS_IN_WORKERS = """
from torch.utils.data import DataLoader
usual = DataLoader.__init__
def with_workers(loader, *arguments, **keywords):
    if len(arguments) < 6 and not keywords.get("num_workers"):
        keywords["num_workers"] = 2
    usual(loader, *arguments, **keywords)
DataLoader.__init__ = with_workers
"""
# The model is the first module with parameters that is called. Its runs share a cache, as the user's would.
_TORCH_COMPILES_THE_MODEL = """
import os, torch
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(os.environ["PERFCORE_SCRATCH"], "inductor")
usual = torch.nn.Module.__call__
def compiling(module, *arguments, **keywords):
    if list(module.parameters()):
        torch.nn.Module.__call__ = usual
        module.compile()
    return usual(module, *arguments, **keywords)
torch.nn.Module.__call__ = compiling
"""
_TABLE = (
    Framework(
        "tensorflow",
        "TensorFlow",
        packages=("tensorflow", "tensorflow_core", "keras", "tf_keras"),
        spellings=("tensorflow", "tf"),
        distributions=("tensorflow-cpu", "tensorflow"),
        nightlies=("tf-nightly-cpu", "tf-nightly"),
        oldest=(1, 13),
        defaults=("1.15", "2.3", "latest"),
        gpu_requirement=_tensorflow_for_gpu,
        cpu_only=_tensorflow_for_cpu_only,
        thread_variables=("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
        usual_variables={
            "TF_CPP_MIN_LOG_LEVEL": "2",
            # Or the first side would take all of a GPU's memory.
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        },
        switches=(
            Switch("hashing", "import tensorflow as tf\ntf.compat.v1.disable_tensor_equality()"),
            _OLD_XLA_RUNTIME,
            # Which of the two is the default depends on the release and the processor.
            *(Switch("kernels", variables=(("TF_ENABLE_ONEDNN_OPTS", value),)) for value in "01"),
        ),
        flag_variables=dict.fromkeys(["XLA_FLAGS", "TF_XLA_FLAGS"], _TENSORFLOW_COMPILES),
    ),
    Framework(
        "torch",
        "PyTorch",
        packages=("torch",),
        spellings=("torch", "pytorch"),
        distributions=("torch",),
        nightlies=("torch",),
        oldest=(1, 3),
        extras={"keras": "2.1"},
        defaults=("2.13",),
        local_cpu_build=True,
        # Its own index has only local versions, such as 2.13.0+cu128.
        gpu_requirement=lambda version: f"torch=={version},!={version}+cpu",
        cpu_only=lambda packages: "torch" if "+cpu" in packages.get("torch", "") else None,
        switches=(
            Switch("kernels", "import torch\ntorch.backends.mkldnn.enabled = False"),
            Switch("data loading", _TORCH_LOADS_IN_WORKERS, label="DataLoader(..., num_workers=2)"),
            Switch("modules", _TORCH_COMPILES_THE_MODEL, label="model.compile()"),
        ),
    ),
    Framework(
        "jax",
        "JAX",
        packages=("jax",),
        spellings=("jax",),
        distributions=("jax",),
        nightlies=("jax",),
        oldest=(0, 4, 20),
        binaries="jaxlib",
        patches=tuple((0, 4, patch) for patch in (20, 23, 26, 28, 30, 31, 33, 35, 38)),
        # Keras imports a part of JAX that needs SciPy, which JAX itself has stopped asking for.
        extras={"keras": "0.4.23", "scipy": "0.12"},
        defaults=("latest",),
        gpu_requirement=lambda version: f"jax[cuda12]=={version}",
        cpu_requirement=_jax_for_cpu,
        cpu_only=_jax_for_cpu_only,
        thread_variables=("PJRT_NPROC",),
        # Or the first side would take three quarters of a GPU's memory.
        usual_variables={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        cpu_variables={"JAX_PLATFORMS": "cpu"},
        switches=(_OLD_XLA_RUNTIME,),
        flag_variables={"XLA_FLAGS": "import jax; jax.jit(lambda x: x + x)(1.0)"},
    ),
)
FRAMEWORKS = {each.name: each for each in _TABLE}
SPELLINGS = {word: each.name for each in _TABLE for word in each.spellings}


def package_named(word: str) -> str:
    """The package that a word means. On the index, `tf` and `pytorch` are not those frameworks."""
    return SPELLINGS.get(word.lower(), word)


def build_here(distribution: str) -> str:
    """Return the distribution, or the usual one in place of a CPU build that is made only for x86-64."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return distribution if is_x86 else distribution.removesuffix("-cpu")


def excluded_beside(distribution: str) -> tuple[str, ...]:
    """The builds that would overwrite this one's files, as `tensorflow` would those of `tensorflow-cpu`."""
    return next((each.distributions[1:] for each in _TABLE if each.distributions[:1] == (distribution,)), ())


def for_device(package: str, requirement: str, device: str, beside: Collection[str] = ()) -> str:
    """A requirement that names only a framework's version means its build for the device.

    `beside` are the other packages that the side names, which may have chosen its binaries.
    """
    exact = re.fullmatch(r"[\w-]+==(\d[\w.]*)", requirement)
    framework = FRAMEWORKS.get(package)
    if not (exact and framework):
        return requirement
    if device == "gpu":
        return framework.gpu_requirement(exact[1]) if framework.gpu_requirement else requirement
    return requirement if framework.binaries in beside else framework.cpu_requirement(exact[1]) or requirement


def require_gpu_builds(packages: Mapping[str, str]) -> None:
    """Refuses a build that cannot use a GPU, since the framework would silently run on the CPU."""
    for each in _TABLE:
        if name := each.cpu_only(packages):
            raise PerfcoreError(
                f"device=gpu would get {name} {packages[name]}, which runs only on the CPU. "
                f"For the GPU build of {each.title}, add the term {each.name}==VERSION."
            )


def local_cpu_build(packages: Mapping[str, str]) -> str:
    """The framework among these packages whose CPU build has to be asked for, if there is one."""
    # A version such as 2.13.0+cu128 has named its build already.
    open_to_it = [name for name, version in packages.items() if version.partition("+")[2] in ("", "cpu")]
    return next((each.name for each in _TABLE if each.local_cpu_build and each.name in open_to_it), "")
