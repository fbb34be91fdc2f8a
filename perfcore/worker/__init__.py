"""Builds cases inside a measured environment, and runs them on request. Standard library only.

The worker imports a framework once and runs nothing itself. Each case gets a fork of it, so a case
starts from a clean runtime, and its crash ends no other.
"""
