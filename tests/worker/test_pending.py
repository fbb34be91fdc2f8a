"""The wait for work that a step leaves on a device. The devices are stand-ins, on a clock of their own."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from perfcore.worker import cases, pending
from perfcore.worker.cases import BuiltCase, FoundCase
from perfcore.worker.forms import Form
from perfcore.worker.metrics import time as clock
from perfcore.worker.protocol import BuildCase

WORK = 1.0
IDLE_WAIT = 1 / 64


class Device:
    """A queue whose work is done only while something waits for it."""

    def __init__(self):
        self.now = self.queued = 0.0
        self.started = False
        self.waits = []

    def launch(self):
        self.started = True
        self.queued += WORK

    def wait(self, name=None):
        assert self.started
        self.now += self.queued + IDLE_WAIT
        self.queued = 0.0
        self.waits.append(name)


def torch_with(device, is_cuda):
    cuda = SimpleNamespace(
        is_initialized=lambda: is_cuda and device.started,
        device_count=lambda: 3,
        current_device=lambda: 0,
        max_memory_allocated=lambda index: 512 * (index == 1),
        synchronize=device.wait,
    )
    mps = SimpleNamespace(
        is_available=lambda: not is_cuda,
        current_allocated_memory=lambda: 512 * device.started,
        synchronize=device.wait,
    )
    return {"torch": SimpleNamespace(cuda=cuda, mps=mps, backends=SimpleNamespace(mps=mps))}


def tensorflow_with(device, has_sync, eager=True):
    placed = []

    @contextmanager
    def place(name):
        placed.append(name)
        yield

    def context():
        names = ["/task:0/device:CPU:0", "/task:0/device:XLA_GPU:0"]
        return SimpleNamespace(_context_devices=names + ["/task:0/device:GPU:0"] * device.started)

    module = SimpleNamespace(
        executing_eagerly=lambda: eager,
        device=place,
        add=lambda x, y: SimpleNamespace(numpy=lambda: device.wait(placed[-1])),
        test=SimpleNamespace(experimental=SimpleNamespace(sync_devices=device.wait) if has_sync else None),
    )
    return {"tensorflow": module, "tensorflow.python.eager.context": SimpleNamespace(context_safe=context)}


def jax_with(device):
    class Bridge:
        @property
        def _backends(self):
            return {"cpu": SimpleNamespace(local_devices=lambda: [0])} if device.started else {}

    def leaves(tree):
        if isinstance(tree, (dict, list)):
            return (
                [leaf for key in sorted(tree) for leaf in leaves(tree[key])] if type(tree) is dict else tree
            )
        return [tree]

    module = SimpleNamespace(
        jit=lambda function: lambda x: Array(device),
        device_put=lambda value, place: value,
        tree_util=SimpleNamespace(tree_leaves=leaves),
    )
    return {"jax": module, "jax._src.xla_bridge": Bridge()}


class Array:
    __module__ = "jaxlib"

    def __init__(self, device, deleted=False):
        self.device = device
        self.deleted = deleted

    def block_until_ready(self):
        if self.deleted:
            raise RuntimeError("deleted or donated buffer")
        self.device.wait()

    def __array__(self):
        return np.array([2.0, 3.0])


STAND_INS = {
    "cuda": lambda device: torch_with(device, is_cuda=True),
    "mps": lambda device: torch_with(device, is_cuda=False),
    "tensorflow-1.15": lambda device: tensorflow_with(device, has_sync=False),
    "tensorflow-2.12": lambda device: tensorflow_with(device, has_sync=True),
    "jax": jax_with,
}


@pytest.fixture
def device(monkeypatch):
    device = Device()
    for module in (cases, pending, clock):
        monkeypatch.setattr(module, "perf_counter", lambda: device.now)
    return device


@pytest.fixture
def built(monkeypatch):
    def build(modules, step, between=None):
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        form = Form()
        form.load = lambda spec: None
        form.cases = lambda spec: {"step": FoundCase(lambda: BuiltCase(step, between))}
        return form.build(BuildCase(SimpleNamespace(name="step"), 0))

    return build


@pytest.mark.parametrize("name", STAND_INS)
def test_dropped_work_is_timed_with_one_wait_a_turn_and_that_of_setup_is_not(name, device, built):
    for _ in range(5):
        device.launch()
    case = built(STAND_INS[name](device), device.launch)
    assert case.first.first_call == WORK
    device.waits.clear()
    assert clock.turn(case, 7, lead_in=1).wall == 7 * WORK
    assert len(device.waits) == 2


@pytest.mark.parametrize("name", STAND_INS)
def test_a_device_that_the_first_call_starts_is_waited_for(name, device, built):
    case = built(STAND_INS[name](device), device.launch)
    assert case.first.first_call == pytest.approx(WORK, abs=IDLE_WAIT)
    assert clock.turn(case, 3).wall == 3 * WORK


@pytest.mark.parametrize("name", STAND_INS)
def test_work_left_between_calls_is_not_timed(name, device, built):
    case = built(STAND_INS[name](device), device.launch, between=device.launch)
    assert clock.turn(case, 3).wall == 3 * WORK


@pytest.mark.parametrize("name", STAND_INS)
def test_a_step_that_starts_no_device_is_left_as_it_is(name, device, built):
    case = built(STAND_INS[name](device), list)
    clock.turn(case, 3)
    assert case.step is list
    assert not device.waits


@pytest.mark.parametrize(("name", "used"), [("cuda", 1), ("tensorflow-1.15", "/task:0/device:GPU:0")])
def test_only_a_gpu_that_is_in_use_is_waited_for(name, used, device, built):
    built(STAND_INS[name](device), device.launch)
    assert set(device.waits) == {used}


def test_a_session_is_left_to_wait_by_itself(device, built):
    built(tensorflow_with(device, has_sync=True, eager=False), device.launch)
    assert not device.waits


def test_a_jax_result_is_waited_for_in_each_call_and_compared_without_a_warning(device, built):
    def step():
        device.launch()
        return {"loss": [Array(device)]}

    case = built(jax_with(device), step)
    assert case.first.lazy is None
    assert case.first.value == {"loss": [1, [2, 2.0, 3.0]]}
    case.step()
    assert not device.queued


@pytest.mark.parametrize(
    "result",
    [
        lambda device: [Array(device)] * 1000,
        lambda device: Array(device, deleted=True),
        lambda device: {1: Array(device), "unsortable": 2},
    ],
)
def test_an_awkward_jax_result_is_left_to_the_end_of_the_turn(result, device, built):
    case = built(jax_with(device), lambda: device.launch() or result(device))
    device.waits.clear()
    assert clock.turn(case, 3).wall == 3 * WORK
    assert len(device.waits) == 1


def test_a_tensor_on_a_gpu_is_compared_without_a_warning(device, built):
    on_host = SimpleNamespace(numpy=lambda: np.array(4.0))
    members = {"__module__": "torch", "device": "cuda:1", "numpy": None, "cpu": lambda self: on_host}
    case = built(STAND_INS["cuda"](device), type("Tensor", (), members))
    assert case.first.lazy is None
    assert case.first.value == 4.0
