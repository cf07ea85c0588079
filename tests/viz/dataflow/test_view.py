from operator import add

import pytest

import mrlab
from mrlab import Cluster, dataflow, faults
from mrlab.viz.run_view_model import RunViewModel
from tests.dataflow.programs import run_program


def get_visible_texts(view_model, step):
    return [shape.text for shape in view_model.scenes["data"].get_visible_shapes(step) if shape.text]


def find_step(view_model, kind):
    return next(step for step, event in view_model.sequence if event.kind == kind)


@pytest.fixture
def sc():
    return dataflow.Context("local[2]")


def make_word_counts(sc):
    return sc.parallelize(["a b", "b"]).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)


def test_graph_is_drawn_at_step_0_and_records_link_to_their_sources(sc):
    make_word_counts(sc).collect()
    view_model = RunViewModel(sc.last_run, "")
    assert {"stage0", "stage1", "flatMap", "reduceByKey", "repartition", "p1"} <= set(
        get_visible_texts(view_model, 0)
    )
    assert "('b', 2)" not in get_visible_texts(view_model, 0)
    (total,) = (
        shape
        for shape in view_model.scenes["data"].get_visible_shapes(len(view_model.sequence.steps) - 1)
        if shape.text == "('b', 2)"
    )
    assert [origin.text for origin in total.origins] == ["('b', 1)", "('b', 1)"]


def test_sort_edge_has_one_label(sc):
    make_word_counts(sc).sortByKey().collect()
    labels = [
        text
        for text in get_visible_texts(RunViewModel(sc.last_run, ""), 0)
        if text.startswith(("repartition", "broad"))
    ]
    assert labels == ["repartition", "repartition\nand sort"]


def test_lost_partition_highlights_only_its_lineage(sc):
    words = sc.parallelize(["a b", "b"]).flatMap(str.split).cache()
    words.count()
    sc.lose_node(1)
    words.count()
    view_model = RunViewModel(sc.last_run, "")
    assert (
        get_visible_texts(view_model, 0).count("★ cached")
        == get_visible_texts(view_model, 0).count("∅ lost")
        == 1
    )
    highlighted = [
        s
        for s in view_model.scenes["data"].get_visible_shapes(find_step(view_model, "recovery"))
        if s.text == "↺ to recompute"
    ]
    assert len(highlighted) == 2 and len({shape.y for shape in highlighted}) == 1
    final_texts = get_visible_texts(view_model, len(view_model.sequence.steps) - 1)
    assert [final_texts.count(words) for words in ("★ cached", "★ cached again", "not needed")] == [1, 1, 1]


def test_crash_shows_lost_partition_and_loaded_run_has_equal_scene(sc, tmp_path):
    make_word_counts(sc).collect()
    run = sc.last_run.what_if(faults.Crash(after="stage0-1"))
    view_model, loaded = RunViewModel(run, ""), RunViewModel(mrlab.load(run.save(tmp_path / "run.json")), "")
    assert "∅ lost" in get_visible_texts(view_model, find_step(view_model, "lose"))
    assert loaded.scenes["data"].to_json() == view_model.scenes["data"].to_json()


@pytest.mark.parametrize("seed", range(0, 15, 2))
def test_random_program_is_drawn_without_overlapping_boxes(tmp_path, seed):
    sc, runs = dataflow.Context(cluster=Cluster(faults=[faults.Chaos()]), pipelined=seed % 4 == 0), []
    sc.setCheckpointDir(tmp_path)
    sc.on_run(runs.append)
    run_program(sc, seed)
    for run in runs[:2]:
        view_model = RunViewModel(run, "")
        assert all(
            step.caption.endswith((".", ")")) and "None:" not in step.caption
            for step in view_model.sequence.steps
        )
        scene = view_model.scenes["data"]
        drawn_stages = {
            stage for operator in view_model.formatter.graph.operators.values() for stage in operator.stages
        }
        assert drawn_stages == set(run.trace.setup.stages)
        names = [(shape.x, shape.y) for shape in scene.get_visible_shapes(0) if shape.key is not None]
        assert len(set(names)) == len(names) > 0
        assert all(
            shape.x + shape.w <= scene.width and shape.y + shape.h <= scene.height for shape in scene.shapes
        )


def test_many_partitions_long_lineage_and_empty_rdd_are_drawn(sc):
    rdd = sc.range(1000, numSlices=100)
    for _ in range(60):
        rdd = rdd.map(abs)
    rdd.coalesce(70).count()
    view_model = RunViewModel(sc.last_run, "")
    assert {"23 earlier operators not shown", "p0-12"} <= set(get_visible_texts(view_model, 0))
    assert len(mrlab.viz.player_model.serialize_json(view_model.to_json())) < 2_000_000
    sc.emptyRDD().collect()
    assert "emptyRDD" in get_visible_texts(RunViewModel(sc.last_run, ""), 0)


def test_stage_without_operator_gets_placeholder_operator(sc):
    pairs = sc.parallelize([("a", 1), ("b", 2), ("a", 3)]).cache()
    pairs.groupByKey().collect()
    view_model = RunViewModel(sc.last_run, "")
    assert {"stage0", "stage1", "send", "stage2"} <= set(get_visible_texts(view_model, 0))
    graph = view_model.formatter.graph
    assert [graph.get_title(rdd) for operator in graph.operators.values() for rdd, _ in operator.inputs] == [
        "parallelize",
        "send",
    ]
