"""The engine, and the only code that starts, forks, pins, stops and reaps workers.

An analysis hands `sampling.measure` its planned comparisons and a `SamplingPolicy`. That asks the policy what
to sample next, `interleaving` for each pair, and `summary` for the results. `pool` has the workers.
"""
