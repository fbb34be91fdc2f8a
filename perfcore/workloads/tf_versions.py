"""Helpers that hide the differences between TensorFlow's releases, from 1.13 on."""

from __future__ import annotations

import ast
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any, Callable, TypeVar, cast

import tensorflow as tf

from perfcore.workloads import process
from perfcore.workloads.needs import version_numbers
from perfcore.workloads.task import Step

Tensor = Any
Method = TypeVar("Method", bound=Callable[..., Any])
VERSION = version_numbers(tf.__version__)[:2]
v1 = tf.compat.v1


def start(mode: str) -> None:
    """Start TensorFlow's runtime now, so that its start-up is not timed as part of the first call.

    On TensorFlow 1.x, this enables eager execution for every mode except `tf_session`.
    """
    # On a GPU, matrix products keep only 10 mantissa bits by default, too few to pass the answer check.
    if process.device() == "gpu" and VERSION >= (2, 4):
        tf.config.experimental.enable_tensor_float_32_execution(False)
    if mode == "tf_session":
        with tf.Graph().as_default(), session() as probe:
            probe.run(tf.constant(1.0) + 1.0)
            kinds = [device.device_type for device in probe.list_devices()]
    else:
        if VERSION < (1, 14):
            _hide_annotations()
        if VERSION < (2, 0):
            v1.enable_eager_execution(config=_config())
        else:
            tf.config.threading.set_intra_op_parallelism_threads(process.threads())
            tf.config.threading.set_inter_op_parallelism_threads(process.threads())
        # TensorFlow places an operation on the GPU if there is one.
        kinds = [(tf.constant(1.0) + 1.0).device.split(":")[-2]]
    if process.device() == "gpu" and "GPU" not in kinds:
        raise process.NoDevice("TensorFlow")


def _hide_annotations() -> None:
    """Hide type annotations from the AutoGraph of TensorFlow 1.13, which fails on annotated functions."""
    from tensorflow.python.autograph.pyct import parser

    parse = parser.parse_str

    def parse_without(source: str) -> Any:
        tree = parse(source)
        for node in ast.walk(tree):
            for field in {"annotation", "returns"}.intersection(node._fields):
                setattr(node, field, None)
        return tree

    parser.parse_str = parse_without


def session(graph: Any = None) -> Any:
    return v1.Session(graph=graph, config=_config())


def _config() -> Any:
    return v1.ConfigProto(
        intra_op_parallelism_threads=process.threads(),
        inter_op_parallelism_threads=process.threads(),
        allow_soft_placement=True,
    )


def session_step(body: Callable[..., Any], arguments: Sequence[Any]) -> Step:
    """Build `body` in a new TensorFlow graph, and return a function that runs it on `arguments`.

    The returned function makes that graph the default graph while it runs.
    """
    graph = tf.Graph()
    with graph.as_default():
        placeholders = [v1.placeholder(tf.as_dtype(value.dtype), value.shape) for value in arguments]
        fetches = body(*placeholders)
    runner = session(graph)

    def step() -> Any:
        with graph.as_default():
            return runner.run(fetches, feed_dict=dict(zip(placeholders, arguments)))

    return step


def function(
    body: Callable[..., Any], like: Sequence[Any] | None, jit: bool = False, autograph: bool = True
) -> Any:
    """Wrap `body` in `tf.function`, with an input signature taken from the arrays or tensors in `like`."""
    options: dict[str, Any] = {"autograph": autograph}
    if like is not None:
        options["input_signature"] = [tf.TensorSpec(value.shape, tf.as_dtype(value.dtype)) for value in like]
    if jit:
        options["jit_compile" if VERSION >= (2, 5) else "experimental_compile"] = True
    if VERSION < (2, 1):
        # These releases try to save a function's annotations when they save the function.
        getattr(body, "__annotations__", {}).clear()
    if VERSION >= (1, 14):
        return tf.function(body, **options)
    # TensorFlow 1.13 exports this as `tf.contrib.eager.function`, but importing contrib takes seconds.
    from tensorflow.python.eager import def_function

    return def_function.function(body, **options)


def without_autograph(method: Method) -> Method:
    if VERSION >= (1, 15):
        return cast(Method, tf.autograph.experimental.do_not_convert()(method))
    from tensorflow.python.autograph.impl import api

    return cast(Method, api.do_not_convert()(method))


def variable(value: Any) -> Any:
    """Return a resource variable, which is not the default kind in a TensorFlow 1.x graph."""
    return v1.Variable(value, use_resource=True)


def apply_adam(**arguments: Any) -> Any:
    """Run the fused Adam operation directly, because the optimizer classes differ between releases."""
    if VERSION >= (1, 14):
        return tf.raw_ops.ResourceApplyAdam(**arguments)
    from tensorflow.python.training import training_ops

    return training_ops.resource_apply_adam(**arguments)


def saved_and_loaded(traced: Any) -> Callable[..., Any]:
    module = tf.Module()
    module.run = traced
    folder = tempfile.mkdtemp()
    try:
        tf.compat.v2.saved_model.save(module, folder)
        loaded = tf.compat.v2.saved_model.load(folder)
    finally:
        shutil.rmtree(folder)
    return lambda *arguments: loaded.run(*arguments)


def traces(step: Step) -> int:
    """Call `step` once, and return how many graphs TensorFlow traced. After warm-up this should be 0."""
    from tensorflow.python.framework.func_graph import FuncGraph

    count = 0
    initialize = FuncGraph.__init__

    def counted(*arguments: Any, **options: Any) -> None:
        nonlocal count
        count += 1
        initialize(*arguments, **options)

    FuncGraph.__init__ = counted
    try:
        step()
    finally:
        FuncGraph.__init__ = initialize
    return count
