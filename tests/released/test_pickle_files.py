"""Output of `saveAsPickleFile` that mrlab 0.1.0 wrote on Python 3.11."""

import dataclasses
import operator
import subprocess
import sys
import textwrap
from collections import Counter, OrderedDict, defaultdict
from importlib.util import MAGIC_NUMBER

import numpy as np
import pandas as pd
import pytest

from mrlab import Cluster, JobFailed, dataflow
from mrlab.errors import InputError


@pytest.fixture(params=["inline", "processes"])
def read_rdd(released, request):
    context = dataflow.Context(cluster=Cluster(executor=request.param))
    return lambda name: context.pickleFile(released / "pickles" / name)


def test_builtin_values_keep_their_types(read_rdd, builtin_values):
    expected = [*builtin_values, Counter("aab"), OrderedDict(a=1), defaultdict(list, a=[1])]
    records = read_rdd("builtin-values").collect() + read_rdd("collections").collect()
    assert records == expected
    assert list(map(type, records)) == list(map(type, expected))


def test_numpy_values(read_rdd):
    expected = [np.int64(3), np.float32(1.5), np.arange(6).reshape(2, 3), np.datetime64("2020-02-29")]
    for record, expected_record in zip(read_rdd("numpy").collect(), expected, strict=True):
        np.testing.assert_array_equal(record, expected_record, strict=True)


def test_pandas_values(read_rdd):
    timestamp, missing, series, frame = read_rdd("pandas").collect()
    assert timestamp == pd.Timestamp("2020-02-29", tz="UTC") and missing is pd.NA
    pd.testing.assert_series_equal(series, pd.Series([1, 2], name="fare"))
    expected = pd.DataFrame({"pier": ["mill", None], "day": pd.to_datetime(["2020-02-28", "2020-02-29"])})
    pd.testing.assert_frame_equal(frame, expected)


def test_mrlab_classes_pickled_by_module_path(read_rdd):
    assert read_rdd("grouped").mapValues(list).collectAsMap() == {"a": [1, 3], "b": [2]}
    cogrouped = read_rdd("cogrouped").mapValues(lambda groups: list(map(list, groups)))
    assert cogrouped.collectAsMap() == {"a": [[1, 3], ["1", "3"]], "b": [[2], ["2"]]}
    (statistics,) = read_rdd("statistics").collect()
    assert (statistics.count(), statistics.mean(), statistics.max(), statistics.sampleVariance()) == (
        3,
        2,
        3,
        1,
    )


def test_enum_keys_are_grouped(read_rdd):
    for name, expected in [("enums", {"RED": 4, "GREEN": 2}), ("many-records", {"RED": 1980, "GREEN": 2025})]:
        totals = read_rdd(name).reduceByKey(lambda left, right: left + right).collect()
        assert {color.name: total for color, total in totals} == expected


def test_dataclasses_keep_fields_defaults_order_and_immutability(read_rdd):
    (mill, reading), (reef, _) = read_rdd("dataclasses").collect()
    assert dataclasses.asdict(reading) == {"station": {"name": "mill", "zone": 1}, "degrees": [3, 9]}
    assert repr(reef) == "Station(name='reef', zone=2)"
    assert reading.station == mill == type(mill)("mill") < reef
    assert type(reading)(reef).degrees == []
    with pytest.raises(dataclasses.FrozenInstanceError):
        mill.zone = 3
    assert read_rdd("slots").map(dataclasses.asdict).collect() == [{"start": 1, "end": 2}]


def test_dataclass_keys_are_hashed_and_shuffled(read_rdd):
    counts = (
        read_rdd("dataclass-keys")
        .flatMap(list)
        .map(lambda station: (station, 1))
        .reduceByKey(operator.add, 2)
    )
    assert {(station.name, station.zone): count for station, count in counts.collect()} == {
        ("mill", 1): 2,
        ("reef", 2): 1,
    }


def test_named_tuples_keep_fields_and_defaults(read_rdd):
    records = read_rdd("named-tuples").sortByKey().collect()
    assert records == [((1, 2), ("a", "b")), ((3, 0), ("b", "c"))]
    point, edge = records[0]
    assert (repr(point), edge._asdict()) == ("Point(x=1, y=2)", {"source": "a", "target": "b"})
    assert (type(point)(5), point._replace(y=7), edge.target) == ((5, 0), (1, 7), "b")


def test_plain_object_keeps_attributes_and_converts_to_a_new_class(read_rdd):
    class Account:
        def __init__(self, balance):
            self.balance = balance

    assert repr(read_rdd("objects").first()) == "Account(balance=5)"
    account = read_rdd("objects").map(lambda old: Account(**vars(old))).first()
    assert isinstance(account, Account) and account.balance == 5


def test_stored_function_raises_error_instead_of_executing_foreign_bytecode(read_rdd):
    with pytest.raises(JobFailed, match=r"Reading\.get_maximum cannot be called"):
        read_rdd("dataclasses").map(lambda pair: pair[1].get_maximum()).collect()
    (counts,) = read_rdd("functions").collect()
    assert counts == {"a": 1}
    with pytest.raises(InputError, match="another version of Python"):
        counts["b"]


def test_migrated_records_are_saved_and_loaded_again(read_rdd, released):
    read_rdd("dataclasses").saveAsPickleFile(released / "pickles/migrated")
    assert (
        repr(read_rdd("migrated").values().first())
        == "Reading(station=Station(name='mill', zone=1), degrees=[3, 9])"
    )


def test_current_format_executes_methods_only_if_bytecode_version_matches(tmp_path):
    source = """
        import dataclasses, sys, typing
        from mrlab import dataflow

        class Point(typing.NamedTuple):
            x: int

        @dataclasses.dataclass(frozen=True, slots=True)
        class Circle:
            center: Point
            radius: int = 2

            def get_diameter(self):
                return 2 * self.radius

        dataflow.Context().parallelize([Circle(Point(1))], 1).saveAsPickleFile(sys.argv[1])
    """
    for name in ("same", "other"):
        subprocess.run([sys.executable, "-c", textwrap.dedent(source), tmp_path / name], check=True)
    assert dataflow.Context().pickleFile(tmp_path / "same").first().get_diameter() == 4

    part = tmp_path / "other/part-00000"
    part.write_bytes(part.read_bytes().replace(MAGIC_NUMBER.hex().encode(), b"00000d0a", 1))
    circle = dataflow.Context().pickleFile(tmp_path / "other").first()
    assert repr(circle) == "Circle(center=Point(x=1), radius=2)"
    with pytest.raises(InputError, match=r"Circle\.get_diameter cannot be called"):
        circle.get_diameter()


def test_version_2_file_loads_through_the_functions_that_it_names(read_rdd):
    ((length, missing),) = read_rdd("version-2").collect()
    assert (length.amount, length.unit.value, repr(missing)) == (3, "m", "MISSING")
