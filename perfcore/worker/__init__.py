"""The code that builds and runs cases inside a measured environment.

It must work on Python 3.7, and imports only the standard library.

A worker imports a framework once and runs no case itself. Each case runs in a fork of the
worker. A case therefore starts from a clean state, and its crash does not affect other cases.
`protocol` lists every request that the main perfcore process can send to a worker.
"""
