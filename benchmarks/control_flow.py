from ._harness import Cases, case_names


class FizzBuzz(Cases):
    """A scalar loop with three branches, whose time is almost all framework overhead."""

    version = "1"
    params = case_names(
        "control_flow.fizzbuzz",
        [
            *("python", "numpy", "numpy_vectorized", "cpp"),
            *("tf_session", "tf_eager", "tf_function", "tf_raw_ops", "tf_saved_model"),
            *("tf_xla", "tf_saved_model_xla", "tf_function_constant", "tf_xla_constant", "tf_vectorized"),
            *("torch_eager", "torch_script", "torch_script_cpp", "torch_compile", "torch_vectorized"),
            *("jax_eager", "jax_jit", "jax_vectorized"),
        ],
        ["small", "full"],
    )


class Accumulate(Cases):
    """The FizzBuzz loop on 128 x 128 counters, which shows how much work it takes to hide the overhead."""

    version = "1"
    params = case_names(
        "control_flow.accumulate",
        ["numpy", "tf_function", "tf_xla", "torch_eager", "torch_compile", "jax_eager", "jax_jit"],
        ["small", "full"],
    )
