from html.parser import HTMLParser

import pytest

import mrlab
from mrlab import faults, sql
from mrlab.viz.run_view_model import RunViewModel
from tests.sql.oracle import run_query

TABLES = {"a": {"k": [1, 2, 2, 3], "v": [5, 6, 7, 8]}, "b": {"k": [2, 3]}}
QUERY = "SELECT k, sum(v) FROM a JOIN b USING (k) WHERE v > 6 GROUP BY k"


def get_row_counts(view_model, step):
    return [
        shape.right_text
        for shape in view_model.scenes["data"].get_visible_shapes(step)
        if shape.right_text.endswith(("row", "rows"))
    ]


def test_plan_actual_row_counts_exclude_retries():
    plan = run_query(QUERY, TABLES, faults=[faults.Chaos()]).plan.to_pandas().set_index("operator")
    assert [plan.actual[name] for name in ("Scan a", "Filter", "Scan b", "Final aggregate")] == [4, 2, 2, 2]
    assert "Moved below a join" in plan.why["Filter"]
    assert sql.plan(QUERY, TABLES).to_pandas().actual.isna().all()


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_loaded_run_with_faults_ends_with_same_row_counts(engine, tmp_path):
    baseline = run_query(QUERY, TABLES, engine)
    loaded = mrlab.load(baseline.what_if(faults.Chaos()).save(tmp_path / "run.json"))
    baseline_model, loaded_model = RunViewModel(baseline, "baseline"), RunViewModel(loaded, "loaded")
    assert get_row_counts(baseline_model, 0) == []
    final_counts = [
        sorted(get_row_counts(model, len(model.sequence.steps) - 1))
        for model in (baseline_model, loaded_model)
    ]
    assert final_counts[0] == final_counts[1] and "4 rows" in final_counts[0]


def test_restart_clears_row_counts_except_loaded_tables():
    view_model = RunViewModel(
        run_query(QUERY, TABLES, "mpp", join="repartition", faults=[faults.Preempt("stage1-1")]), ""
    )
    step = next(n for n, event in view_model.sequence if event.detail.get("why") in ("retry", "rerun"))
    assert sorted(get_row_counts(view_model, step)) == ["2 rows", "4 rows"]
    assert any("The whole query restarts" in entry.caption for entry in view_model.sequence.steps)
    first, last = (
        view_model.scenes["data"].get_visible_shapes(n) for n in (0, len(view_model.sequence.steps) - 1)
    )
    assert [any("1 restart." in shape.text for shape in frame) for frame in (first, last)] == [False, True]


def test_plan_html_escapes_names():
    name = "<img src=x onerror=alert(1)>"
    page = run_query(
        f'SELECT * FROM "{name}" WHERE "{name}" = \'{name}\'', {name: {name: ["a"]}}, "mpp"
    ).plan._repr_html_()
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    assert tags == {"style", "div", "details", "summary", "span", "b"} and "&lt;img" in page
