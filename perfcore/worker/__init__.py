"""The code that builds and runs cases inside a measured environment. Python 3.7, standard library only.

A worker imports a framework once and runs nothing itself. Each case gets a fork of it, so a case starts
from a clean runtime, and its crash ends no other. `protocol` lists all that the host may ask.
"""
