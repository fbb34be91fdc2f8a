"""What is watched in every interpreter of a case. Each module has a `start(write, arguments, clock)`.

They run before the measured code, in processes that know nothing of perfcore, so they import almost nothing.
"""
