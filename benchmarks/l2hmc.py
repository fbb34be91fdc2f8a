from ._harness import Cases, case_names


class TrainStep(Cases):
    """One training step of the L2HMC sampler. A numeric size is the number of Markov chains."""

    version = "1"
    params = case_names(
        "l2hmc.train_step",
        [
            *("tf_session", "tf_eager", "tf_function", "tf_xla", "tf_tuned"),
            *("torch_eager", "torch_compile", "torch_tuned"),
            *("jax_eager", "jax_jit", "jax_tuned"),
        ],
        ["small", "10", "25", "50", "100", "200"],
    )
