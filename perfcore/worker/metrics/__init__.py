"""The metrics of a case, with one module for each entry of `results.metrics.METRICS_BY_NAME`.

Each module defines `read(case: BuiltCase) -> MetricValue`, which is called once in each forked
worker, after the case's first call. The exception is `time`, which is measured repeatedly in
short batches of calls.
"""
