"""What `explain` knows of JAX, on a real release."""

import gzip
import json
from pathlib import Path

import pytest

from perfcore.worker.profiling.operators import sum_spans
from perfcore.worker.traces.trace_events import spans_in
from tests.conftest import ROOT, run_command

STEPS = """
import itertools, json, jax, jax.numpy as jnp, numpy as np
from perfcore.worker.frameworks.jax import JaxHooks
from perfcore.worker.profiling.operators import sum_spans
from perfcore.worker.profiling.tracer import Tracer

count, x = itertools.count(1), np.ones(3, np.float32)
def total(values, scale): return values.sum() * scale
def raised(values, power): return values * power
by_shape, by_value, product = jax.jit(total), jax.jit(raised, static_argnames="power"), jax.jit(jnp.matmul)
matrix = np.ones((200, 200), np.float32)
steps = {
    "shape": lambda: by_shape(np.ones(next(count), np.float32), float(next(count))),
    "static": lambda: by_value(x, next(count)),
    "anew": lambda: jax.jit(lambda values: values)(x),
    "body": lambda: jax.lax.scan(lambda state, each: (state + each, None), 0.0, x),
    "warm": lambda: by_shape(x, float(next(count))),
}
found = {}
for name, step in steps.items():
    step()
    tracer = Tracer()
    tracer.run(step, 3)
    found[name] = tracer.report().notes.traces
tracer = Tracer()
tracer.run(lambda: jax.jit(lambda values: values + 2)(x), 1)
found["running"] = [each.mechanism for each in tracer.report().functions if each.native and each.line]
run = lambda: [product(matrix, matrix).block_until_ready() for _ in range(5)]
run()
found["operators"] = vars(sum_spans(JaxHooks.operator_spans(jax, run), 5))
print(json.dumps(found))
"""


@pytest.fixture(
    scope="module",
    params=["jax-latest", *(pytest.param(f"jax-{v}", marks=pytest.mark.slow) for v in ("0.4.20", "0.4.33"))],
)
def seen(request, installed):
    done = run_command([installed(request.param)[1], "-c", STEPS], ROOT, {})
    assert done.status == 0, done.err
    return done.json


def test_each_cause_of_compiling_again_is_named_and_the_operators_are_seen(seen):
    (shape,), (static,), (anew,), (body,) = (seen[key].items() for key in ("shape", "static", "anew", "body"))
    assert [(name, count) for name, (count, _) in (shape, static, anew, body)] == [
        ("total", 3),
        ("raised", 3),
        ("<lambda>", 3),
        ("scan's body", 3),
    ]
    assert "The argument values of total changes: an array float32[" in shape[1][1]
    assert "scale" not in shape[1][1]
    assert "The argument power of raised changes: the Python value" in static[1][1]
    assert "is a new function in each call" in anew[1][1]
    assert "is a new function in each call" in body[1][1]
    assert seen["warm"] == {}
    assert seen["running"] == ["xla"]
    operators = seen["operators"]["operators"]
    runtime = seen["operators"]["runtime"]
    assert [calls for calls, _ in operators.values()] == [pytest.approx(1)]
    assert runtime["PjitFunction(matmul)"][0] == pytest.approx(1)


@pytest.mark.slow
def test_a_gradient_outside_jit_is_dispatch_and_the_same_under_a_new_jit_is_retracing(
    perfcore, installed, tmp_path
):
    (tmp_path / "use.py").write_text(
        "import jax, jax.numpy as jnp, numpy as np\n"
        "def loss(x): return jnp.tanh(jnp.sin(x) * x).sum()\n"
        "def time_eager(): return jax.grad(loss)(np.ones(3))\n"
        "def time_anew(): return jax.jit(jax.grad(loss))(np.ones(3))\n"
    )
    done = perfcore(
        "explain", f"{installed('jax-latest')[0]} threads=1", "use.py", "--no-trials", "--budget=1", "--json"
    )
    kinds = {case["name"]: [cause["kind"] for cause in case["causes"]] for case in done.json["cases"]}
    assert {"dispatch", "retracing"} & set(kinds["use.time_eager"]) == {"dispatch"}
    # Its one dispatch may be named too, as a small cause.
    assert kinds["use.time_anew"][0] == "retracing"


def test_a_program_of_the_earlier_runtime_is_one_operator():
    spans = [
        ("PjitFunction(f)", 0, 100),
        ("PjitFunction(f)", 1, 98),
        ("$api.py:1 f", 2, 3),
        ("TfrtCpuExecutable::Execute", 10, 80),
        ("TfrtCpuExecutable::ExecuteHelper", 20, 50),
    ]

    def record(folder):
        events = [{"pid": 1, "tid": 1, "name": name, "ts": at, "dur": length} for name, at, length in spans]
        text = json.dumps({"traceEvents": [{"ph": "M", "name": "process_name"}, *reversed(events), {}]})
        Path(folder, "host.trace.json.gz").write_bytes(gzip.compress(text.encode()))

    found = sum_spans(spans_in(record), 1)
    assert found.operators == {"XLA's whole program": [1, pytest.approx(50e-6)]}
    assert found.runtime["PjitFunction(f)"] == [1, pytest.approx(18e-6)]
