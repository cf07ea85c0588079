import pytest

from mrlab import JobFailed, serving
from tests.jobs import emit_words


def take_two_values(key, values):
    return [(key, [next(values), next(values)])]


def test_stop_iteration_in_reducer_writes_no_table(tmp_path):
    with pytest.raises(JobFailed, match="StopIteration"):
        serving.build_table(["a a b c c"], emit_words, take_two_values, output=tmp_path / "table")
    assert not (tmp_path / "table").exists()
    assert serving.write_live(["a a b c c"], emit_words, take_two_values).failed
