"""A remedy is checked on a later release by adding it to that release's terms."""

import pytest

from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from tools.remedies import DueCheck, with_switch


@pytest.mark.parametrize(
    ("side", "change", "terms"),
    [
        ("torch-2.5 threads=all", "threads=1", "torch-2.5 threads=1"),
        ("jax-0.5 threads=all", "XLA_FLAGS=--fast=true", "jax-0.5 threads=all XLA_FLAGS=--fast=true"),
    ],
)
def test_a_remedy_replaces_only_the_setting_that_it_changes(side, change, terms):
    (plain,) = resolve([side_named(side)])
    assert with_switch(plain, DueCheck("", "", change, side)).spec == side_named(terms)
