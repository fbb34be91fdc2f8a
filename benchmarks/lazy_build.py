from typing import Any

from ._harness import Cases, case_names, tracked


class Build(Cases):
    """The first call of a new layer, during which the layer builds itself with plain NumPy."""

    version = "1"
    params = case_names(
        "lazy_build.build",
        [
            *("python", "tf_init_scope", "tf_block_eager", "tf_keras_eager", "tf_keras_traced"),
            *("tf_block_traced", "tf_traced_init_scope", "tf_traced", "tf_block_traced_no_autograph"),
            *("tf_sionna_eager", "tf_sionna_traced", "torch_eager", "torch_compile"),
        ],
        ["small", "full"],
    )

    @tracked("times plain Python", rounds=2)
    def track_routine_slowdown(self, name: str) -> Any:
        return self.sample("routine_slowdown")
