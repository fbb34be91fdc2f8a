"""Pure functions: estimates, verdicts, stopping rules and searches."""
