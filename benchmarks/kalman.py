from typing import Any

from ._harness import Cases, case_names, tracked

_FRAMEWORK_MODES = [
    *("tf_session", "tf_eager", "tf_function", "tf_saved_model", "tf_xla", "tf_scan"),
    *("torch_eager", "torch_script", "torch_compile", "torch_scan"),
    *("jax_eager", "jax_jit", "jax_tuned"),
]


class Filter(Cases):
    """The log likelihood of a Matérn-5/2 process by a Kalman filter: a long chain of 3 x 3 products."""

    version = "1"
    params = case_names(
        "kalman.filter", ["numpy", "cpp", "octave", "matlab", *_FRAMEWORK_MODES], ["small", "full"]
    )

    @tracked("relative error")
    def track_error(self, name: str) -> Any:
        return self.case.measure("error")


class Gradient(Cases):
    """The Kalman filter's log likelihood and its three derivatives.

    Peak memory is measured too, because the gradient tape stores every step of the filter.
    """

    version = "1"
    params = case_names("kalman.gradient", _FRAMEWORK_MODES, ["small", "full"])

    def peakmem_step(self, name: str) -> None:
        self.step()
