"""The measurement engine, and the only code that starts, forks, pins, stops and reaps workers.

An analysis passes its planned comparisons and a `SamplingPolicy` to `sampling.measure`. `scheduling` chooses
each pair, and `dispatching` finds a core for it. `interleaving`, `plain` or `readings` measures the pair on
workers from a `pool`. `tallies` and `summary` turn the samples into results, and `stored_pairs` caches them.
"""
