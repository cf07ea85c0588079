import pytest


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("12")


def test_small_query_plan_applies_four_optimizations(lesson):
    assert lesson.small.output == [("east", 28), ("west", 15)]
    assert lesson.has_text("throws three away") and (lesson.trips.fare < 5).sum() == 3
    plan = lesson.small.plan.to_pandas()
    assert list(plan.operator[-7:-2]) == [
        "Shuffle",
        "Partial aggregate",
        "Broadcast join",
        "Filter",
        "Scan trips",
    ]
    assert "pier, fare" in list(plan.detail)


def test_only_column_pruning_changes_bytes_scanned_and_every_rule_reduces_work(lesson):
    extra = (lesson.work - lesson.work.loc["every rule"]).drop("every rule")
    assert list(extra.index[extra.BYTES_SCANNED > 0]) == ["without prune_columns"]
    assert (extra >= 0).all(axis=None) and (extra.max(axis=1) > 10_000).all()


def test_python_filter_selectivity_is_estimated_at_one_third(lesson):
    row = lesson.blind.plan.to_pandas().set_index("operator").loc["Filter"]
    assert lesson.has_text("It guessed a third") and (row.estimated, row.actual) == (13, 1)


def test_builtin_and_python_queries_return_same_sum(lesson):
    assert list(lesson.race.calls) == [0, 1_000_000]
    assert list(lesson.race["sum"]) == pytest.approx([10_100_000] * 2)


def test_mapreduce_needs_three_jobs_and_mpp_repeats_most_attempts(lesson):
    assert lesson.has_text("Three: one to join") and lesson.as_jobs.counters["MAPREDUCE_JOBS"] == 3
    assert list(lesson.damage.columns[lesson.damage.loc["bytes written to the DFS"] > 0]) == ["mapreduce"]
    assert lesson.damage.loc["attempts repeated"].idxmax() == "mpp"


def test_jobs_materialize_files_and_colocated_join_exchanges_only_counts(lesson):
    assert [line.split()[0] for line in lesson.disks.log] == ["Stored", "Stored", "Removed"]
    sent = {column: run.counters["ROWS_EXCHANGED"] for column, run in lesson.stored_by.items()}
    assert lesson.has_text("only each node's count travels") and sent["rider"] == 4 < 2000 < sent["trip"]
    assert lesson.squeezed["dataflow"].startswith("20,000 rows") and "100,000 bytes" in lesson.squeezed["mpp"]


def test_window_and_python_function_queries_return_expected_rows(lesson):
    assert sorted(lesson.dearest.output) == [("mill", 7, 14), ("quay", 2, 9), ("reef", 4, 10)]
    assert [pier for _, pier in lesson.meant.output] == ["mill", "quay", "reef"]
    assert sorted(lesson.python_in_database.output) == sorted(lesson.meant.output)


def test_three_engines_share_one_file_and_two_compute_same_slope(lesson):
    assert {run.trace.setup.engine for run in lesson.three_ways.values()} == {"sql", "mapreduce", "pregel"}
    assert lesson.has_text("Still three") and len(lesson.lake.ls()) == 3
    assert lesson.slopes == pytest.approx([140 / 46] * 2)


def test_restart_is_fastest_without_preemption_and_slowest_at_high_rate(lesson):
    assert lesson.curves.iloc[0].idxmin() == lesson.curves.iloc[-1].idxmax() == "restart (mpp)"


def test_only_query_that_skips_malformed_column_succeeds(lesson):
    assert [key for key, outcome in lesson.outcomes.items() if "line 3" not in outcome] == [
        ("dataflow", "count(DISTINCT pier)")
    ]
    assert (lesson.accounts.output, lesson.help_desk.output) == ([(18,)], [("reef",)])
    assert lesson.warehouse.output == [("mill", 9), ("quay", 9), ("reef", None)]
