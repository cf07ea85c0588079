"""Run each cell of demos.ipynb in isolation, and check its text against its runs or plain Python."""

from collections import Counter
from statistics import mean

import pytest

from mrlab.formatting import format_duration
from tests.demos.examples import CELLS, run_cell

ANSWERS = {
    "sort": "3 lines",
    "counter": "`seen` is 0",
    "average": "It depends",
    "spills": "3 times",
    "rack": "No, and the job ends",
    "straggler": "The slow node",
    "finished": "A map",
    "preemption": "About half",
    "sorted": "Out of order",
    "celebrity": "Hardly at all",
    "database": "More than 400",
    "lazy": "0, then 12",
    "dice": "Not everyone",
    "chain": "Not at all",
    "restart": "The database",
    "quadratic": "1,000 times as much",
}


@pytest.mark.parametrize("id", CELLS)
def test_cell_runs_in_isolation_with_expected_answer_and_hidden_source(id):
    demo = run_cell(id).demo
    assert demo.answer == ANSWERS[id]
    assert CELLS[id].metadata.jupyter.source_hidden and CELLS[id].source.startswith(f"# {demo.title}\n")


def test_demos_cover_every_engine():
    engines = {view_model.setup.engine for id in CELLS for view_model in run_cell(id).demo.model.view_models}
    assert engines == {"streaming", "mapreduce", "join", "dataflow", "pregel", "sql"}


def test_sort_demo_counts_correctly_only_on_cluster():
    cell = run_cell("sort")
    assert {page: int(n) for page, n in cell.run.output} == Counter(cell.pages)
    assert len(cell.on_a_laptop) == 6


def test_counter_demo_counts_per_task():
    assert list(run_cell("counter").demo.bars.values()) == [3, 3, 0, 6]


def test_average_demo_errors_are_averages_of_averages():
    marks = run_cell("average").marks
    expected = [mean([mean(marks[:3]), mean(marks[3:])]), mean(marks), mean([mean(marks[:4]), marks[4]])]
    assert list(run_cell("average").means.values()) == expected


def test_spills_demo_merges_four_files_in_two_passes():
    narrow, wide, _ = run_cell("spills").runs.values()
    assert len(narrow.trace.select("spill", task="map-0")) == 4
    assert [merge.records for merge in narrow.trace.select("merge", task="map-0")] == [4, 4, 8]
    assert [merge.records for merge in wide.trace.select("merge", task="map-0")] == [8]


def test_rack_demo_loses_block_only_when_all_three_replicas_fail():
    cell = run_cell("rack")
    assert all(len(nodes) == 3 and {node % 2 for node in nodes} == {0, 1} for nodes in cell.holders)
    assert cell.no_rack.output == cell.run.output and "Block 0" in cell.no_luck.failure


def test_straggler_demo_is_mitigated_by_speculation():
    cell = run_cell("straggler")
    assert cell.rescued.trace.select("speculation") and cell.rescued.duration < cell.slow.duration / 3


def test_finished_demo_crashes_nodes_of_completed_tasks():
    _, *crashed = run_cell("finished").runs.values()
    for run, task in zip(crashed, ["map-1", "reduce-0"], strict=True):
        assert run.trace.select("crash")[0].node == run.trace.select("finish", task=task)[0].node


def test_preemption_demo_matches_computed_probability():
    one_task, job, measured = run_cell("preemption").demo.bars.values()
    assert (round(one_task, 2), round(job)) == (0.85, 57) and measured == pytest.approx(job, abs=10)


def test_sorted_demo_has_total_order_only_with_range_partitioning():
    cell = run_cell("sorted")
    assert all(part == sorted(part) for part in cell.hashed.parts)
    assert [word for word, _ in cell.ranged.output] == sorted(cell.words) and all(cell.ranged.parts)


def test_celebrity_demo_skew_joins_are_faster_than_more_nodes():
    cell = run_cell("celebrity")
    assert max(Counter(user for user, _ in cell.clicks).values()) / 20_000 == pytest.approx(0.8, abs=0.01)
    assert max(cell.spread.duration, cell.copied.duration) < 0.7 * cell.large.duration


def test_database_demo_duplicates_rows_only_in_live_database():
    cell = run_cell("database")
    assert (cell.live.failed, cell.live.rows - cell.live.duplicates, cell.files.rows) == (False, 400, 400)
    assert cell.files.run.trace.select("preemption")


def test_lazy_demo_cache_halves_call_count():
    assert run_cell("lazy").with_a_cache == 6


def test_dice_demo_mixes_attempts_unless_recomputation_cascades():
    cell = run_cell("dice")
    assert cell.missing and cell.twice and cell.corrupt.parts[0] == cell.fair.parts[0]
    assert sorted(user for _, user in cell.repaired.output) == list(range(4))


def test_chain_demo_propagates_one_edge_per_superstep():
    cell = run_cell("chain")
    assert cell.eight.output == {n: n for n in range(8)}
    assert [run.counters["SUPERSTEPS"] for run in (cell.one, cell.eight, cell.wide)] == [8, 8, 2]


def test_restart_demo_mpp_is_faster_and_repeats_every_query_task():
    cell = run_cell("restart")
    tasks = sum(n for stage, n in cell.mpp.trace.setup.stages.items() if not stage.startswith("load"))
    assert (cell.jobs_repeat, cell.mpp_repeats) == (1, tasks) and cell.mpp.duration < cell.jobs.duration
    assert cell.mpp_hit.output == cell.jobs_hit.output == [("east", 20), ("west", 12)]


def test_quadratic_demo_copy_count_is_triangular_number():
    assert list(run_cell("quadratic").demo.bars.values()) == [2_000, sum(range(2_001)), 2_000]


def test_restart_demo_compares_each_failed_run_with_own_baseline():
    cell = run_cell("restart")
    fault_free_jobs, jobs, fault_free_mpp, mpp = (
        view_model.outcome for view_model in cell.demo.model.view_models
    )
    assert "·" not in fault_free_jobs + fault_free_mpp
    assert (
        f"{format_duration(cell.jobs_lose)} slower" in jobs
        and f"{format_duration(cell.mpp_loses)} slower" in mpp
    )


def test_quadratic_demo_opens_on_client_view_with_copy_counts():
    model = run_cell("quadratic").demo.model
    shapes = model.primary.scenes["data"].get_visible_shapes(model.step)
    assert {"2,000 results in 2,000 messages", "2,001,000 items copied"} <= {shape.text for shape in shapes}
    columns = [shape.tooltip for shape in shapes if shape.tooltip.endswith("copied")]
    assert columns[1:] == [f"{n:,} items copied" for n in range(51, 2_001, 50)]
