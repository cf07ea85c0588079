import random
from collections import Counter

import pytest

from mrlab.errors import UsageError
from mrlab.storage.dfs import FileSystem


def place_blocks(blocks=200, *, put=None, **options):
    fs = FileSystem(block_size=1, **options)
    fs.put("a", bytes(blocks), **(put or {}))
    return fs.blocks()


@pytest.mark.parametrize("racks", [2, 3, 6])
def test_first_replica_is_local_and_other_two_are_in_one_remote_rack(racks):
    for first, second, third in place_blocks(50, nodes=12, racks=racks, put={"writer": 5}).nodes:
        assert first == 5
        assert second != third
        assert second % racks == third % racks != first % racks


def test_small_cluster_has_at_most_one_replica_per_node():
    blocks = place_blocks(5, nodes=2)
    assert all(sorted(nodes) == [0, 1] for nodes in blocks.nodes)
    assert set(blocks.state) == {"under-replicated"}


def test_fragments_are_spread_so_that_a_rack_can_be_lost():
    for racks in place_blocks(20, nodes=15, racks=3, put={"coding": "RS(6,3)"}).racks:
        assert Counter(racks) == {0: 3, 1: 3, 2: 3}


def test_placement_is_even_and_depends_only_on_the_seed():
    state = random.getstate()
    nodes = place_blocks(nodes=6).nodes.tolist()
    assert random.getstate() == state
    assert nodes == place_blocks(nodes=6).nodes.tolist() != place_blocks(nodes=6, seed=1).nodes.tolist()
    assert all(75 < count < 125 for count in Counter(node for block in nodes for node in block).values())


def test_custom_placement_is_used_and_validated():
    def choose_lowest_rack(candidates, holders, rack_of):
        return min(candidates, key=rack_of)

    assert set(place_blocks(10, nodes=6, placement=choose_lowest_rack).racks) == {(0, 0, 0)}
    with pytest.raises(UsageError, match=r"chose 0 for block a#0.*candidates"):
        place_blocks(1, placement=lambda candidates, holders, rack_of: 0)
