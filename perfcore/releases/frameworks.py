"""The facts about each framework, such as TensorFlow, that perfcore's main process needs.

Framework code that runs in worker processes is in `perfcore/worker/frameworks/`.
"""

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
    """A configuration change that `perfcore explain` tries as a remedy for a slowdown.

    The change is tried if the profile shows the symptom named by `when`. The symptoms are defined in
    `analyses/explain/remedies.py`.

    The change consists of `code` to run first, environment `variables` to set, or a number of `threads`. A
    value in `variables` that starts with `--` is a flag, and is appended to the variable's current value
    instead of replacing it. `label` is an optional description for the user.
    """

    when: Sign
    code: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    threads: int = 0
    label: str = ""


@dataclass(frozen=True)
class Framework:
    """A description of a framework such as PyTorch: its names, builds and environment variables.

    `distributions` lists the names under which pip can install it. For a GPU, the last name is
    the one to install.
    """

    name: str
    title: str
    # The top-level packages whose Python code counts as framework overhead.
    packages: tuple[str, ...]
    # The names that a user may write for the framework in a side.
    spellings: tuple[str, ...]
    distributions: tuple[str, ...]
    nightlies: tuple[str, ...]
    oldest: tuple[int, ...]
    # The separate distribution that holds its compiled code, if any. The two versions must match.
    binaries: str = ""
    # The patch releases that the catalogue lists instead of their minor release, because they added features.
    patches: tuple[tuple[int, int, int], ...] = ()
    # Extra packages for the Keras workload, each mapped to the first framework version that gets it.
    extras: Mapping[str, str] = field(default_factory=dict)
    # The minor releases that are measured when the user names none.
    defaults: tuple[str, ...] = ()
    # Whether its CPU build is a local version such as 2.13.0+cpu, which uv finds with --NAME-backend.
    local_cpu_build: bool = False
    # Functions from a version to the requirement for the GPU build, and for the CPU build. The second returns
    # None where the plain name is enough.
    gpu_requirement: Callable[[str], str] | None = None
    cpu_requirement: Callable[[str], str | None] = lambda version: None
    # A function from a side's packages to the name of a package that cannot use a GPU, if there is one.
    cpu_only: Callable[[Mapping[str, str]], str | None] = lambda packages: None
    # The variables that set its number of threads.
    thread_variables: tuple[str, ...] = ()
    # The variables that perfcore sets unless the user has set them.
    usual_variables: Mapping[str, str] = field(default_factory=dict)
    # The variables that keep it on the CPU, where hiding the CUDA devices is not enough.
    cpu_variables: Mapping[str, str] = field(default_factory=dict)
    switches: tuple[Switch, ...] = ()
    # For each variable that holds flags, code that makes the framework read it. If the variable is set to
    # --help, running the code lists the flags.
    flag_variables: Mapping[str, str] = field(default_factory=dict)


def _tensorflow_for_gpu(version: str) -> str:
    if Version(version) < Version("2.1"):
        return f"tensorflow-gpu=={version}"
    if Version(version) < Version("2.14"):
        # These versions need the system's CUDA libraries.
        return f"tensorflow=={version}"
    return f"tensorflow[and-cuda]=={version}"


def _tensorflow_for_cpu_only(packages: Mapping[str, str]) -> str | None:
    if "tensorflow-gpu" in packages:
        return None
    names = ["tensorflow-cpu", "tf-nightly-cpu"]
    # `tensorflow` itself was a CPU-only build before 1.15, and again in 2.0.
    if re.match(r"(1\.(\d|1[0-4])|2\.0)\.", packages.get("tensorflow", "")):
        names.append("tensorflow")
    return next(filter(packages.get, names), None)


def _jax_for_cpu(version: str) -> str | None:
    # Before 0.4.30, jax depends on jaxlib only through an extra.
    return f"jax[cpu]=={version}" if Version(version) < Version("0.4.30") else None


def _jax_for_cpu_only(packages: Mapping[str, str]) -> str | None:
    has_plugin = any(re.fullmatch(r"jax-\w+-plugin", name) for name in packages)
    is_plain_build = "jaxlib" in packages and "+" not in packages["jaxlib"]
    return "jaxlib" if is_plain_build and not has_plugin else None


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
# Take the first called module that has parameters as the model. The runs share a compilation cache, as the
# user's own runs would.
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
            # Otherwise the first side would take all of the GPU's memory.
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        },
        switches=(
            Switch("hashing", "import tensorflow as tf\ntf.compat.v1.disable_tensor_equality()"),
            _OLD_XLA_RUNTIME,
            # Try both values, because the default depends on the release and the processor.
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
        # PyTorch's own index has only local versions, such as 2.13.0+cu128.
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
        # Keras imports a part of JAX that needs SciPy, which JAX no longer lists as a dependency.
        extras={"keras": "0.4.23", "scipy": "0.12"},
        defaults=("latest",),
        gpu_requirement=lambda version: f"jax[cuda12]=={version}",
        cpu_requirement=_jax_for_cpu,
        cpu_only=_jax_for_cpu_only,
        thread_variables=("PJRT_NPROC",),
        # Otherwise the first side would take three quarters of the GPU's memory.
        usual_variables={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        cpu_variables={"JAX_PLATFORMS": "cpu"},
        switches=(_OLD_XLA_RUNTIME,),
        flag_variables={"XLA_FLAGS": "import jax; jax.jit(lambda x: x + x)(1.0)"},
    ),
)
FRAMEWORKS = {each.name: each for each in _TABLE}
SPELLINGS = {word: each.name for each in _TABLE for word in each.spellings}


def package_named(word: str) -> str:
    """Return the name to install for a package name that the user typed.

    `tf` becomes tensorflow and `pytorch` becomes torch, because the PyPI packages called `tf` and `pytorch`
    are not those frameworks. A word that names no framework is returned unchanged.
    """
    return SPELLINGS.get(word.lower(), word)


def build_here(distribution: str) -> str:
    """Return the distribution's name, without any `-cpu` suffix unless this machine is x86-64.

    Builds such as tensorflow-cpu are published only for x86-64.
    """
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return distribution if is_x86 else distribution.removesuffix("-cpu")


def excluded_beside(distribution: str) -> tuple[str, ...]:
    """Return the distributions that would overwrite this one's files.

    For example, `tensorflow` would overwrite the files of `tensorflow-cpu`.
    """
    for framework in _TABLE:
        if framework.distributions[0] == distribution:
            return framework.distributions[1:]
    return ()


def for_device(package: str, requirement: str, device: str, beside: Collection[str] = ()) -> str:
    """Rewrite a requirement like `jax==0.5.0` to select the framework's CPU or GPU build.

    Only a requirement for an exact version of a framework is rewritten. `beside` lists the side's
    other packages. If they include the framework's binaries (jaxlib for jax), the user has already
    chosen a build, so no CPU build is selected.
    """
    exact = re.fullmatch(r"[\w-]+==(\d[\w.]*)", requirement)
    framework = FRAMEWORKS.get(package)
    if not (exact and framework):
        return requirement
    if device == "gpu":
        return framework.gpu_requirement(exact[1]) if framework.gpu_requirement else requirement
    if framework.binaries in beside:
        return requirement
    return framework.cpu_requirement(exact[1]) or requirement


def require_gpu_builds(packages: Mapping[str, str]) -> None:
    """Raise PerfcoreError if a framework's build cannot use a GPU, since it would silently use the CPU."""
    for each in _TABLE:
        if name := each.cpu_only(packages):
            raise PerfcoreError(
                f"device=gpu would get {name} {packages[name]}, which runs only on the CPU. "
                f"For the GPU build of {each.title}, add the term {each.name}==VERSION."
            )


def local_cpu_build(packages: Mapping[str, str]) -> str:
    """Return the framework in `packages` that needs a `+cpu` build, or "" if there is none.

    For example, the CPU-only build of torch 2.13.0 has the version `2.13.0+cpu`.
    """
    # A version such as 2.13.0+cu128 has already chosen another build.
    candidates = [name for name, version in packages.items() if version.partition("+")[2] in ("", "cpu")]
    return next((each.name for each in _TABLE if each.local_cpu_build and each.name in candidates), "")
