"""How items are divided into batches of sides."""

import pytest

from perfcore.sides.batches import SideBatch, measure_in_batches
from perfcore.timing.policy import SamplingPolicy


@pytest.fixture
def batches_of(monkeypatch):
    """Return a function that lists the items of each batch, if a batch has room for two items."""
    planned = {}

    def plan(item, batch):
        planned.setdefault(id(batch), (batch, []))[1].append(item)
        return []

    def has_room(batch):
        return id(batch) not in planned or len(planned[id(batch)][1]) < 2

    def divide(items, **options):
        list(measure_in_batches(items, plan, SamplingPolicy(), **options))
        return [items for _, items in planned.values()]

    monkeypatch.setattr(SideBatch, "has_room", has_room)
    return divide


def test_a_full_batch_takes_no_more_items(batches_of):
    assert batches_of(["ab", "ac", "bc", "cd"]) == [["ab", "ac"], ["bc", "cd"]]


def test_a_full_batch_takes_the_items_that_share_its_sides(batches_of):
    found = batches_of(["ab", "ac", "bc", "cd"], share_sides=lambda first, second: first[1] == second[1])
    assert found == [["ab", "ac", "bc"], ["cd"]]
