"""No text overlaps other text or overflows its box or its scene, at any step of any view."""

from operator import add

import pytest

from mrlab import Cluster, dataflow, datasets, faults, joins, pregel
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.scene import Scene, Shape
from mrlab.viz.still import build_still
from tests.viz.jobs import LARGE_INPUT, LINES, MARKUP_INJECTION, RUN_FACTORIES, run_word_count
from tests.viz.legibility import find_layout_errors

JOIN_INPUTS = [(n % 3, f"/page/{n}") for n in range(6)], [(1, "Ann"), (2, "東京"), (5, MARKUP_INJECTION)]
WEIGHTED_EDGES = [("a", "b", 4), ("a", "c", 1), ("c", "b", 2), ("b", "d", 5), ("c", "e", 8), ("d", "e", 1)]


def run_rdd_job(lines, partitions, **options):
    sc = dataflow.Context(f"local[{partitions}]", **options)
    pairs = sc.parallelize(lines).flatMap(str.split).map(lambda word: (word, 1)).cache()
    pairs.count()
    sc.lose_node(1)
    pairs.reduceByKey(add).join(pairs).mapPartitionsWithIndex(lambda _, rows: rows).sortByKey().collect()
    return sc.last_run


def run_bfs_with_rollback():
    cluster = Cluster(nodes=10, faults=[faults.Crash(after="superstep13-1")])
    return pregel.bfs([(v, v + 1) for v in range(32)], 0, checkpoint_every=10, cluster=cluster)


RUNS = RUN_FACTORIES | {
    "long and wide text": lambda: run_word_count(
        lines=["東京 " + "語" * 300, f"{'W' * 300} {MARKUP_INJECTION}"], name="W語" * 99
    ),
    "rdds": lambda: run_rdd_job(LINES, 2),
    "pipelined rdds": lambda: run_rdd_job(LINES, 2, pipelined=True),
    "many partitions": lambda: run_rdd_job(LARGE_INPUT, 12),
    "crowded graph": lambda: pregel.pagerank(datasets.grid_graph(4, 4), iterations=2),
    "weighted graph": lambda: pregel.shortest_paths(WEIGHTED_EDGES, "a"),
    "large graph": lambda: pregel.pagerank(datasets.grid_graph(8, 8), iterations=3),
    "rollback": run_bfs_with_rollback,
    "small join": lambda: joins.run(*JOIN_INPUTS, "sharded"),
    "large join": lambda: joins.run(datasets.clicks(600, users=40), datasets.users(40), "hot_split"),
}


@pytest.mark.parametrize("kind", RUNS)
def test_every_view_has_no_layout_errors(kind):
    model = PlayerModel([RUNS[kind]()])
    scenes = dict(model.primary.scenes)
    for model.view in ("timeline", "counters"):
        scenes[model.view] = build_still(model)
    assert {view: errors for view, scene in scenes.items() if (errors := find_layout_errors(scene))} == {}


def test_join_comparison_has_no_layout_errors():
    assert find_layout_errors(joins.compare(*JOIN_INPUTS, how="full").build_scene()) == []


def test_checker_detects_each_kind_of_layout_error():
    shapes = [
        Shape(0, 0, 90, 20, "gone", end_step=2),
        Shape(0, 0, 90, 20, "stays", start_step=2),
        Shape(9, 4, 90, 20, "on top", start_step=3),
        Shape(0, 40, 30, 20, "too long", fill="card"),
        Shape(80, 70, 90, 20, "far out"),
    ]
    assert find_layout_errors(Scene(100, 100, shapes)) == [
        "'far out' overflows the scene",
        "'stays' and 'on top' overlap at step 3",
        "'too long' overflows its box",
    ]
