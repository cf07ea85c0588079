"""The Pregel graph view matches the run's trace and output."""

import operator

import pytest

import mrlab
from mrlab import JobFailed, datasets, faults, pregel
from mrlab.viz.player_model import PlayerModel
from tests.pregel.graphs import (
    PAPER_EDGES,
    PAPER_VALUES,
    make_inline_cluster,
    make_random_edges,
    propagate_maximum,
    use_all_features,
)


def get_visible_shapes(run, at=None):
    view_model = PlayerModel([run]).primary
    step = len(view_model.sequence.steps) - 1 if at is None else view_model.sequence.find_step(at)
    return view_model.scenes["data"].get_visible_shapes(step)


def get_vertex_values(shapes):
    return dict(shape.text.split("\n") for shape in shapes if shape.key is not None)


def get_message_shapes(shapes):
    return [shape for shape in shapes if shape.stroke == "warn" and shape.monospace]


def test_messages_move_from_edges_to_inboxes_at_barrier():
    run = pregel.run(PAPER_EDGES, propagate_maximum, PAPER_VALUES.get, workers=2)
    view_model = PlayerModel([run]).primary
    barrier = view_model.sequence.find_step("superstep 0")
    sent, delivered = (
        get_message_shapes(view_model.scenes["data"].get_visible_shapes(step))
        for step in (barrier - 1, barrier)
    )
    assert (
        sorted(message.text for message in sent)
        == sorted(message.text for message in delivered)
        == list("122366")
    )
    assert {len(message.keys) for message in sent} == {2}
    assert all(
        [(origin.text, origin.keys[1]) for origin in message.origins] == [(message.text, *message.keys)]
        for message in delivered
    )
    assert not get_message_shapes(get_visible_shapes(run))


@pytest.mark.parametrize("recovery", ["rollback", "confined"])
@pytest.mark.parametrize("seed", range(4))
def test_last_step_shows_output_despite_faults(recovery, seed, tmp_path):
    cluster = make_inline_cluster(faults=[faults.Chaos()], seed=seed)
    options = {"aggregators": {"total": operator.add}, "checkpoint_every": 2, "recovery": recovery}
    run = pregel.run(make_random_edges(seed), use_all_features, lambda v: v, cluster=cluster, **options)
    loaded = mrlab.load(run.save(tmp_path / "run.json"))
    assert get_vertex_values(get_visible_shapes(loaded)) == {
        str(vertex): str(value) for vertex, value in run.output.items()
    }
    assert (
        PlayerModel([loaded]).primary.scenes["data"].to_json()
        == PlayerModel([run]).primary.scenes["data"].to_json()
    )


def test_added_and_removed_vertices_update_view():
    def compute(vertex, messages):
        if vertex.id == "<b>" and vertex.superstep == 0:
            vertex.add_vertex("new", 7)
            vertex.remove_vertex("old")
        vertex.vote_to_halt()

    run = pregel.run([("<b>", "old"), ("old", "old")], compute, 1)
    assert get_vertex_values(get_visible_shapes(run, "superstep 0")) == {"<b>": "1", "old": "1"}
    assert get_vertex_values(get_visible_shapes(run)) == {"<b>": "1", "new": "7"}


def test_a_large_graph_shows_the_traffic_between_workers():
    edges = datasets.grid_graph(10, 10)
    run = pregel.pagerank(edges, iterations=2, combiner=None, partitioner="range", workers=2)
    shapes = get_visible_shapes(run, "superstep 1")
    cells = [shape.text for shape in shapes if shape.centered and shape.w == shape.h]
    assert cells == [str(sum((a // 50, b // 50) == (i, j) for a, b in edges)) for i in (0, 1) for j in (0, 1)]
    assert not get_vertex_values(shapes) and any(
        len(shape.points) > 1 and shape.start_step for shape in shapes
    )


def test_a_rollback_is_marked_on_the_timeline():
    run = pregel.bfs([(v, v + 1) for v in range(5)], 0, checkpoint_every=2)
    timeline = PlayerModel([run.what_if(faults.Crash(after="superstep3-1"))]).primary.timeline
    rolled_back_stages = {
        bar.label.partition("-")[0]
        for bar in timeline.bars
        if timeline.styles[bar.final_style].name == "rolled back"
    }
    assert rolled_back_stages == {"superstep2", "superstep3"}
    assert [marker.symbol for marker in timeline.markers] == ["↺"] * 3
    assert "checkpoint" in {style.name for style in timeline.styles}


def test_edge_case_runs_serialize_and_render(tmp_path):
    runs = [
        pregel.pagerank([]),
        pregel.pagerank(PAPER_EDGES, workers=1, cluster=make_inline_cluster(tracing=False)),
        pregel.pagerank(PAPER_EDGES, iterations=1, workers=20, cluster=make_inline_cluster()),
        pregel.bfs([(v, v + 1) for v in range(120)], 0, cluster=make_inline_cluster()),
        pregel.transitive_closure(PAPER_EDGES, workers=1),
    ]
    with pytest.raises(JobFailed) as failure:
        pregel.run(PAPER_EDGES, lambda vertex, messages: 1 / 0)
    for run in [*runs, failure.value.run]:
        assert len(PlayerModel([run]).to_json()) < 2_000_000
        assert "<svg" in run.save(tmp_path / "run.svg").read_text()
