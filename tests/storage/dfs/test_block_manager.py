import pytest

from mrlab.errors import InputError
from mrlab.storage.dfs import BlockManager, BlockRead, FileSystem, ReplicaCopy


def choose_lowest_node(candidates, holders, rack_of):
    return min(candidates)


def make_filesystem(nodes=6, **options):
    fs = FileSystem(nodes=nodes, placement=choose_lowest_node)
    fs.put("a", b"twelve bytes", **options)
    return fs


def test_run_block_manager_does_not_modify_filesystem(tmp_path):
    fs = make_filesystem()
    block_manager = BlockManager(fs.find("a"), 6, 2, placement=choose_lowest_node, storage=str(tmp_path))
    block_manager.mark_node_dead(0)
    block_manager.mark_node_dead(1)
    assert block_manager.get_replica_nodes("a#0") == (2,)
    assert block_manager.repair_blocks() == [
        ReplicaCopy("a#0", (2,), 3, 12, False),
        ReplicaCopy("a#0", (2,), 4, 12, False),
    ]
    block_manager.mark_node_dead(2)
    assert block_manager.read_block("a#0", 5) == BlockRead((3,), (), False)
    assert [path.read_bytes()[:12] for path in tmp_path.glob("*/*")] == [b"twelve bytes"] * 2
    block_manager.close()
    assert list(tmp_path.iterdir()) == []
    assert (fs.blocks().nodes[0], fs.dead, fs.fsck().healthy) == ((0, 1, 2), set(), True)


def test_corruption_is_reported_once_and_again_in_a_replay():
    fs = make_filesystem()
    fs.corrupt("a", node=0)
    files = fs.find("a")
    for _ in range(2):
        block_manager = BlockManager(files, 6, 2)
        assert block_manager.read_block("a#0", 1) == BlockRead((1,), (), False)
        assert block_manager.read_block("a#0", 0) == BlockRead((2,), (0,), False)
        assert block_manager.read_block("a#0", 0) == BlockRead((2,), (), False)
        fs.repair()


def test_can_survive_node_loss_counts_intact_replicas_without_side_effects():
    fs = make_filesystem(replication=2)
    fs.corrupt("a", node=0)
    block_manager = BlockManager(fs.find("a"), 6, 2)
    assert [block_manager.can_survive_node_loss(node) for node in range(3)] == [True, False, True]
    assert block_manager.get_replica_nodes("a#0") == (0, 1)
    block_manager.mark_node_dead(1)
    with pytest.raises(InputError, match="Block 0 of dfs://a"):
        block_manager.read_block("a#0", 0)


def test_repair_never_copies_corrupt_replica():
    fs = make_filesystem()
    fs.corrupt("a", node=1)
    block_manager = BlockManager(fs.find("a"), 6, 2, placement=choose_lowest_node)
    block_manager.mark_node_dead(0)
    assert [(copy.sources, copy.target) for copy in block_manager.repair_blocks()] == [((2,), 3), ((3,), 1)]


def test_parity_is_read_only_when_data_is_missing():
    block_manager = BlockManager(make_filesystem(coding="RS(3,2)").find("a"), 6, 2)
    assert block_manager.read_block("a#0", 4) == BlockRead((0, 2, 1), (), False)
    block_manager.mark_node_dead(1)
    assert block_manager.read_block("a#0", 4) == BlockRead((0, 2, 4), (), True)
    assert block_manager.repair_blocks() == [ReplicaCopy("a#0", (0, 2, 3), 5, 4, True)]


def test_small_cluster_reads_from_external_datanodes():
    block_manager = BlockManager(make_filesystem().find("a"), 1, 1)
    block_manager.mark_node_dead(0)
    assert (block_manager.read_block("a#0", 0).sources, block_manager.repair_blocks()) == ((1,), [])
