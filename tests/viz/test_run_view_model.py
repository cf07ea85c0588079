"""Compare each view model with the trace, the output and independently computed counts."""

import json
import random
from collections import Counter

import pytest

from mrlab import Batch, Cluster, dataflow, faults, mapreduce, pregel, share, sql, task, viz
from mrlab.errors import UsageError
from mrlab.viz.run_view_model import RunViewModel
from mrlab.viz.steps import MAX_UNSAMPLED_EVENTS
from tests.viz.jobs import LARGE_INPUT, LINES, RUN_FACTORIES, run_word_count, sum_counts, tokenize_line


def get_column_labels(view_model, step=-1):
    """Return the record labels under each heading of the Data view, from top to bottom."""
    shapes = view_model.scenes["data"].get_visible_shapes(step % len(view_model.sequence.steps))
    headings = {shape.x: shape.text for shape in shapes if shape.bold and shape.centered}
    labels_by_heading = {heading: [] for heading in headings.values()}
    for shape in sorted(shapes, key=lambda shape: shape.y):
        if shape.monospace:
            labels_by_heading[headings[shape.x]].append(
                f"{shape.text} {shape.right_text}".strip().replace("\n", " ")
            )
    return labels_by_heading


def get_captions(run):
    return [step.caption for step in RunViewModel(run, "").sequence.steps]


def test_word_count_shows_expected_records_in_each_phase():
    run = run_word_count(partitioner=lambda word, reducers: int(word < "p"), value_order="map")
    labels = {
        heading: ", ".join(chips) for heading, chips in get_column_labels(RunViewModel(run, "")).items()
    }
    assert labels["SPLIT"] == ", ".join(LINES)
    assert labels["MAP"] == "work 1, play 1, good 1, work 1, good 1, bad 1, play 1, play 1, work 1"
    assert labels["COMBINE"] == "play 1→1, work 1,1→2, good 1→1, play 1,1→2, work 1→1, bad 1→1, good 1→1"
    assert labels["SORT"] == "play 1, play 2, work 2, work 1, bad 1, good 1, good 1"
    assert labels["REDUCE"] == "play [1,2], work [2,1], bad [1], good [1,1]"
    assert labels["OUTPUT"] == "play 3, work 3, bad 1, good 2"


@pytest.mark.parametrize("seed", range(25))
def test_small_run_ends_with_output_and_each_record_has_origin(seed):
    rng = random.Random(seed)
    lines = [" ".join(rng.choices("abcde", k=rng.randint(0, 4))) for _ in range(rng.randint(2, 7))]
    run = run_word_count(
        lines=lines,
        splits=rng.randint(1, 4),
        reducers=rng.randint(1, 3),
        buffer_records=rng.choice([None, 1, 2, 3]),
        merge_factor=rng.choice([2, 10]),
        combine=rng.choice(["auto", "never", "repeatedly"]),
        cluster=Cluster(seed=seed, faults=[faults.Chaos()] * (seed % 2)),
    )
    view_model = RunViewModel(run, "")
    expected = {f"{word} {n}" for word, n in Counter(" ".join(lines).split()).items()}
    assert set(get_column_labels(view_model)["OUTPUT"]) == expected
    chips = [shape for shape in view_model.scenes["data"].shapes if shape.key is not None]
    for chip in chips:
        assert chip.origins
        assert all(
            origin.start_step <= chip.start_step and chip.key in origin.keys for origin in chip.origins
        )
    for step in range(len(view_model.sequence.steps)):
        positions = [(chip.x, chip.y) for chip in chips if chip.is_visible_at(step)]
        assert len(positions) == len(set(positions))


def test_user_function_call_without_output_gets_step():
    actual_captions = get_captions(run_word_count(lines=["", "a b c", ""], splits=1, buffer_records=2))
    assert [caption for caption in actual_captions if "mapper" in caption] == [
        "map-0's mapper got '' and yielded nothing.",
        "map-0's mapper got 'a b c' and yielded ('a', 1) and ('b', 1). Now the buffer is full.",
        "map-0's mapper continued with 'a b c', and yielded ('c', 1).",
        "map-0's mapper got '' and yielded nothing.",
    ]
    assert sum("reducer got" in caption for caption in actual_captions) == 3
    assert "map-0's mapper yielded ('lines', 2) during setup or cleanup." in get_captions(
        RUN_FACTORIES["class"]()
    )


def test_at_phase_opens_at_phase_end_and_can_hide_later_phases():
    model = viz.show(run_word_count(), at="map").model
    assert len(get_column_labels(model.primary, model.step)["MAP"]) == 9
    assert get_column_labels(model.primary, model.step)["FETCH"] == []
    model = viz.show(run_word_count(cluster=Cluster(nodes=1)), at="shuffle", reveal=False).model
    visible_shapes = model.primary.scenes["data"].get_visible_shapes(model.step, model.hidden_steps)
    assert any(
        shape.bold and shape.monospace
        for shape in model.primary.scenes["data"].get_visible_shapes(model.step)
    )
    assert not any(
        shape.bold and shape.monospace for shape in visible_shapes
    )  # one reducer is ahead, and has output
    assert (
        viz.show(run_word_count(), at="merge").model.step == viz.show(run_word_count(), at="sort").model.step
    )


@pytest.mark.parametrize("at", ["shufle", "combine", -1, float("nan"), True, [3], "3"])
def test_invalid_at_raises_usage_error(at):
    with pytest.raises(UsageError, match=r"one of its phases \('split', 'map', 'spill'"):
        viz.show(run_word_count(combiner=None), at=at)


def test_unknown_view_raises_usage_error():
    with pytest.raises(UsageError, match="one of 'data', 'timeline', 'cluster', 'counters'"):
        viz.show(run_word_count(), view="graph")


def test_large_run_counts_reexecuted_task_once():
    run = run_word_count(faults.Crash(after="map-0"), lines=LARGE_INPUT, splits=1, reducers=1, combiner=None)
    view_model = RunViewModel(run, "")
    scene, lost = view_model.scenes["data"], next(step for step, e in view_model.sequence if e.kind == "lose")
    pairs = f"{sum(len(line.split()) for line in LARGE_INPUT):,} pairs"
    counts = [
        [s.text for s in scene.get_visible_shapes(step)].count(pairs) for step in (lost - 1, lost, 10**5)
    ]
    assert counts == [1, 0, 2]  # mapped; lost; mapped again and fetched


def test_timeline_has_every_attempt_and_marks_lost_output():
    run = RUN_FACTORIES["crash"]()
    timeline = RunViewModel(run, "").timeline
    assert len(timeline.bars) == len(run.trace.select("start"))
    (lost,) = [bar for bar in timeline.bars if timeline.styles[bar.final_style].name == "output lost"]
    assert (lost.label, lost.lane) == ("map-1", 1)
    assert lost.outcome_time == pytest.approx(run.trace.select("lose")[0].time)
    assert timeline.get_running_bars(0, step=0) == {}
    assert [bar.label for bar in timeline.get_running_bars(0, step=1).values()] == ["map-0"]


def test_timeline_shows_slots_used_by_services():
    timeline = RunViewModel(RUN_FACTORIES["shared"](), "").timeline
    used_slot_counts = [
        sum(b.label == "search" for b in timeline.get_running_bars(time, 10**5).values())
        for time in (1, 4, 7)
    ]
    assert used_slot_counts == [1, 4, 2]


def test_the_cluster_view_shows_replicas_and_their_repair():
    run = RUN_FACTORIES["replicas"]()
    scene = RunViewModel(run, "").scenes["cluster"]
    before, after = (
        sum(shape.key is not None for shape in scene.get_visible_shapes(step)) for step in (0, 10**5)
    )
    assert before == 3 * len(run.trace.setup.blocks)
    assert after > before


@pytest.mark.parametrize("kind", RUN_FACTORIES)
def test_every_kind_of_run_has_ordered_steps_and_shapes_within_bounds(kind):
    run = RUN_FACTORIES[kind]()
    view_model = RunViewModel(run, "")
    times = [step.time for step in view_model.sequence.steps]
    assert times == sorted(times) and times[-1] == run.duration
    assert not any("None" in step.caption for step in view_model.sequence.steps)
    for scene in view_model.scenes.values():
        boxes = [shape for shape in scene.shapes if shape.fill and shape.y2 is None]
        assert all(0 <= s.x <= s.x + s.w <= scene.width + 1 and s.y + s.h <= scene.height + 1 for s in boxes)
    json.dumps(view_model.to_json(), allow_nan=False)


def test_long_trace_is_sampled_but_retains_crash_and_totals():
    cluster = Cluster(nodes=20, faults=[faults.Crash(node=3, at=50)], executor="inline")
    run = mapreduce.run(["a b"] * 500, tokenize_line, sum_counts, splits=500, reducers=1, cluster=cluster)
    view_model = RunViewModel(run, "")
    assert len(view_model.sequence.steps) < 400 < MAX_UNSAMPLED_EVENTS < len(run.trace)
    assert any(step.caption.startswith("Node 3 crashed") for step in view_model.sequence.steps)
    assert "1,000 pairs" in [shape.text for shape in view_model.scenes["data"].get_visible_shapes(10**5)]


def test_at_fault_kind_opens_at_first_occurrence():
    model = viz.show(RUN_FACTORIES["crash"](), at="crash", reveal=False).model
    assert model.primary.sequence.steps[model.step].caption.startswith("Node 1 crashed")
    with pytest.raises(UsageError, match=r"faults \('dead', 'crash'\)"):
        viz.show(RUN_FACTORIES["crash"](), at="straggler")


@pytest.mark.parametrize("seed", range(6))
def test_counters_grow_as_tasks_finish_and_count_each_task_once(seed):
    def mapper(line):
        task().count("lines")
        return tokenize_line(line)

    run = mapreduce.run(
        LINES * 2, mapper, sum_counts, splits=4, cluster=Cluster(seed=seed, faults=[faults.Chaos()])
    )
    view_model, finished = RunViewModel(run, ""), set()
    for step, event in view_model.sequence:
        finished |= {event.task} if (event.kind, event.stage) == ("finish", "map") else set()
        assert view_model.counter_series.get_values_at(step)["lines"] == len(finished)
    serialized = view_model.counter_series.to_json()
    row = [name for name, _ in serialized["totals"]].index("MAP_OUTPUT_RECORDS")
    by_task = Counter()
    for _, column, change_row, amount in serialized["changes"]:
        by_task[serialized["columns"][column]] += amount * (change_row == row)
    assert +by_task == {"map-0": 4, "map-1": 5, "map-2": 4, "map-3": 5}


def test_a_shared_cluster_shows_each_jobs_progress_and_each_services_slots():
    run = RUN_FACTORIES["shared"]()
    view_model = RunViewModel(run, "")
    initial_labels, middle_labels, final_labels = (
        {
            shape.right_text
            for shape in view_model.scenes["data"].get_visible_shapes(view_model.sequence.find_step(time))
        }
        for time in (1, 4, run.duration)
    )
    assert {
        "arrives at 4 s",
        "1 in use, 3 lent to jobs, 0 idle",
        "0 of 9 done, 0 records out",
    } <= initial_labels
    assert "4 in use, 0 lent to jobs, 0 idle" in middle_labels
    assert f"2 of 2 done, {len(run.output_of('nightly'))} records out" in final_labels
    assert any(
        label.startswith(f"{len(run.trace.select('kill'))} attempts stopped") for label in final_labels
    )


@pytest.mark.parametrize(("recovery", "expected_supersteps"), [("rollback", [3]), ("confined", [2, 3])])
def test_the_cluster_view_shows_only_the_blocks_that_are_still_on_a_nodes_disk(recovery, expected_supersteps):
    run = pregel.bfs([(0, 1), (1, 2), (2, 3)], 0, workers=1, checkpoint_every=2, recovery=recovery)
    labels = [
        shape.text
        for shape in RunViewModel(run, "").scenes["cluster"].get_visible_shapes(10**5)
        if shape.monospace
    ]
    assert sorted(labels) == [f"superstep{number}-0" for number in expected_supersteps]


def test_written_file_appears_at_store_step():
    run = sql.run("SELECT k, count(*) FROM t GROUP BY k ORDER BY k", {"t": {"k": [1, 2, 1]}}, "mapreduce")
    view_model = RunViewModel(run, "")
    stored = next(step for step, event in view_model.sequence if event.kind == "store")
    copies = [
        [shape.text for shape in view_model.scenes["cluster"].get_visible_shapes(step)].count(
            "job1/part-00000"
        )
        for step in (stored - 1, stored)
    ]
    assert copies == [0, 3]


def test_keys_of_one_group_have_same_color():
    chips = [
        s
        for s in RunViewModel(RUN_FACTORIES["secondary sort"](), "").scenes["data"].shapes
        if s.key is not None
    ]
    assert (
        len({("ann" in chip.tooltip, chip.fill) for chip in chips}) == len({chip.fill for chip in chips}) == 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_shared_jobs_end_as_done_despite_reuse_and_node_loss(seed):
    sc = dataflow.Context("local[2]")
    cached = sc.parallelize(LINES).cache()
    cached.count()
    cached.map(len).collect()
    work = [
        Batch("rdd", sc.last_run),
        Batch("graph", pregel.bfs([(0, 1)], 0)),
        Batch("late", run_word_count(), at=30),
    ]
    run = share(work, cluster=Cluster(faults=[faults.Crash(node=seed, at=31)]))
    assert (
        sum(
            s.right_text.endswith("✓ done")
            for s in RunViewModel(run, "").scenes["data"].get_visible_shapes(10**5)
        )
        == 3
    )
