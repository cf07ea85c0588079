import os
import warnings

import pandas as pd
import pytest

from mrlab import mapreduce
from tests.jobs import emit_record


@pytest.mark.parametrize("splits", [1, 7])
def test_dataframe_rows_match_pandas_records(splits):
    seconds = pd.Series([None, *range(599)])
    frame = pd.DataFrame(
        {
            "n": range(600),
            "text": pd.Categorical(["a", "b"] * 300),
            "when": pd.to_datetime(seconds, unit="s"),
            "zoned": pd.to_datetime(seconds, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"),
            "took": pd.to_timedelta(seconds, unit="s"),
        }
    )
    assert repr(mapreduce.run(frame, emit_record, splits=splits).output) == repr(frame.to_dict("records"))
    assert mapreduce.run(frame[:0], emit_record, splits=splits).output == []


def test_list_of_file_names_or_globs_warns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("books/moby dick.txt", "books/.DS_Store", "plays/hamlet", "plays/LICENSE"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for names in (os.listdir("books"), os.listdir("plays"), os.listdir(), ["*.txt"], ["plays/*"]):
        with pytest.warns(UserWarning, match="list of records"):
            assert mapreduce.run(names, emit_record).output == names
    with warnings.catch_warnings(action="error"):
        for lines in (
            ["hamlet"],
            ["books"],
            ["GET /a.txt"],
            ["2*3"],
            ["*"],
            [""],
            ["_"],
            ["a\0"],
            ["a.txt", "b"],
        ):
            assert mapreduce.run(lines, emit_record).output == lines
