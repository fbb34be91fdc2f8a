"""The time that a new process takes to import a framework and to run its first operation."""

from perfcore.workloads.declaration import Mode, Operation

_MODES = (
    Mode("numpy", "task.numpy"),
    Mode("tf_eager", "task.tensorflow"),
    Mode("torch_eager", "task.torch"),
    Mode("jax_eager", "task.jax"),
)
_HEADLINE = ("tf_eager/small", "torch_eager/small", "jax_eager/small")

OPERATIONS = (
    Operation(
        "import", "ImportTask", "1", ("small",), _MODES, headline=_HEADLINE, title="Importing the framework"
    ),
    Operation(
        "first_operation",
        "FirstOperationTask",
        "1",
        ("small",),
        _MODES,
        title="The import and a first operation",
    ),
)
