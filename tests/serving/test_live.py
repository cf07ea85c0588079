import sqlite3

import pytest

from mrlab import faults, serving
from mrlab.errors import OutputError
from tests.jobs import emit_record, sum_values

PAIRS = [(key, 1) for key in range(200)]


def test_retry_duplicates_rows_in_database_but_not_in_store(tmp_path):
    options = {"reducers": 1, "faults": [faults.Preempt("reduce-0", progress=0.5)]}
    live = serving.write_live(PAIRS, emit_record, sum_values, database=tmp_path / "live.db", **options)
    bulk = serving.write_bulk(PAIRS, emit_record, sum_values, **options)
    # The attempt is stopped in its hundredth call of the reducer.
    assert (live.rows, live.duplicates, bulk.rows, bulk.duplicates) == (299, 99, 200, 0)
    assert sqlite3.connect(tmp_path / "live.db").execute("SELECT sum(value) FROM results").fetchone() == (
        299,
    )
    assert {poll.rows for poll in bulk.looks} == {0, 200} and bulk.partial_looks == 0
    assert [live.looks[0].rows, live.looks[-1].rows] == [0, 299]
    assert "99 duplicates" in serving.side_by_side(live, bulk)._repr_html_()
    with pytest.raises(OutputError, match="new file"):
        serving.write_live(PAIRS, emit_record, sum_values, database=tmp_path / "live.db")


def test_failed_job_leaves_partial_rows_in_database_but_not_in_store():
    def divide_by_key(key, values):
        yield key, 1 / (key - 50)

    live, bulk = (
        write(PAIRS, emit_record, divide_by_key, reducers=1)
        for write in (serving.write_live, serving.write_bulk)
    )
    assert live.failed and bulk.failed
    assert (live.rows, live.duplicates, bulk.rows) == (4 * 50, 3 * 50, 0)
    assert live.partial_looks > 0 == bulk.partial_looks
    assert "left nothing behind" in bulk._repr_html_()
