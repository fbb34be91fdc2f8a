"""The store of measured pairs, which every command adds to and goes on from. It is a cache."""
