"""A profile tells the compiled code of a package from Python's own built-in functions."""

import pytest

from perfcore.worker.profiling.naming import Names


def test_a_static_method_of_an_extension_is_native_code():
    # The operators of torch 1 are such methods. CPython has one in its example module.
    method = pytest.importorskip("xxsubtype").spamlist.staticmeth
    assert (method.__self__, method.__module__) == (None, None)
    seen = Names().of_native(method)
    assert (seen.module, seen.kind) == ("xxsubtype", "native")


@pytest.mark.parametrize("function", [len, str.maketrans, [].append, dict.fromkeys])
def test_the_functions_of_python_itself_are_built_in(function):
    assert Names().of_native(function).kind == "builtin"
