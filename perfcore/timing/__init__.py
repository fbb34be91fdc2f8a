"""The engine, and the only code that starts workers."""
