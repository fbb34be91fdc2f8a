"""The engine, and the only code that starts, forks, pins, stops and reaps workers.

An analysis hands `sampling.measure` its planned comparisons and a `SamplingPolicy`. `scheduling` chooses
each pair, and `dispatching` finds it a core. `interleaving` or `readings` measures it, on the workers of a
`pool`. `tallies` and `summary` turn the samples into results, and `stored_pairs` keeps them.
"""
