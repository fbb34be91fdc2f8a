from typing import Any

from ._harness import Cases, case_names, tracked

_MODES = ["tf_function", "tf_xla", "torch_eager", "torch_compile", "jax_jit", "matmul_floor", "torch_tuned"]


class GptInference(Cases):
    """The transformer's logits for one batch."""

    version = "1"
    params = case_names("models.gpt_inference", _MODES, ["small"])

    @tracked("bytes", rounds=2)
    def track_peak_memory(self, name: str) -> Any:
        return self.sample("peak_memory")


class GptTraining(GptInference):
    """The transformer's loss and gradients, and an update by Adam."""

    params = case_names("models.gpt_training", _MODES, ["small"])


class ResnetInference(GptInference):
    """The convolutional network's logits for one batch."""

    params = case_names("models.resnet_inference", _MODES, ["small"])


class ResnetTraining(GptInference):
    """The convolutional network's loss and gradients, and an update by Adam."""

    params = case_names("models.resnet_training", _MODES, ["small"])
