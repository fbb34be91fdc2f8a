"""The measurement engine, and the only code that manages worker processes and their CPU affinity.

The unit of measurement is a "pair": one process of each side, measured together.

An analysis passes its planned comparisons and a `SamplingPolicy` to `sampling.measure`.
`scheduling` chooses each pair, and `dispatching` finds a core for it. `interleaving`, `plain`
or `readings` measures the pair on workers from a `pool`. `tallies` and `judging` turn the
measurements into results, `ending` decides when there are enough, and `stored_pairs` caches them.
"""
