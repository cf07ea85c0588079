import datetime as dt
import random
import uuid
import zlib
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from mrlab import mapreduce, stable_hash
from mrlab.errors import UnusableKeyError
from mrlab.shuffle.keys import get_sort_rank, normalize_key, normalize_keys
from tests.jobs import emit_record, sum_values


@dataclass(frozen=True)
class Cell:
    row: float


NOON = dt.datetime(2020, 1, 1, 12)
EQUAL = [
    [1, 1.0, True, np.int8(1), np.float32(1), np.True_, Decimal("1.00"), Fraction(1), 1 + 0j],
    [0, -0.0, False],
    [0.5, Decimal("0.5"), Fraction(1, 2), np.float16(0.5)],
    [0.1],
    [Decimal("0.1"), Fraction(1, 10)],
    [2**70, float(2**70)],
    [float("inf"), Decimal("Infinity")],
    ["1", np.str_("1")],
    ["\ud800"],
    [b"1", np.bytes_(b"1")],
    [None],
    [(1, "a"), (1.0, "a"), namedtuple("Pair", "x y")(True, "a")],
    [()],
    [frozenset("abc"), frozenset("cba")],
    [frozenset("ab")],
    [NOON.date(), np.datetime64("2020-01-01")],
    [NOON, pd.Timestamp(NOON), np.datetime64(NOON, "ns"), np.datetime64(NOON, "s")],
    [pd.Timestamp(NOON) + pd.Timedelta(1), np.datetime64(NOON, "ns") + np.timedelta64(1, "ns")],
    [NOON.replace(tzinfo=dt.UTC), NOON.replace(hour=13, tzinfo=dt.timezone(dt.timedelta(hours=1)))],
    [NOON.time()],
    [dt.timedelta(days=1), pd.Timedelta(days=1)],
    [uuid.UUID(int=1)],
    [Cell(1), Cell(1.0)],
]


def test_only_equal_keys_have_equal_normalized_keys():
    assert [len({ascii(normalize_key(key)) for key in keys}) for keys in EQUAL] == [1] * len(EQUAL)
    assert len({normalize_key(keys[0]) for keys in EQUAL}) == len(EQUAL)


@pytest.mark.parametrize("splits", [1, sum(map(len, EQUAL))])
def test_equal_keys_are_grouped(splits):
    pairs = [(key, 1) for keys in EQUAL for key in keys]
    run = mapreduce.run(pairs, emit_record, sum_values, splits=splits, reducers=5)
    assert sorted(count for _, count in run.output) == sorted(map(len, EQUAL))


@pytest.mark.parametrize("seed", range(20))
def test_the_quick_ways_agree_with_the_general_one(seed):
    rng = random.Random(seed)
    columns = [rng.choice([[1, 2], [1.0, 2.5], ["a", "b"], [None, 1, "a", True]]) for _ in range(2)]
    for keys in (columns[0], [tuple(map(rng.choice, columns)) for _ in range(9)]):
        forms = normalize_keys(keys)
        assert ascii(forms) == ascii([normalize_key(key) for key in keys])
        if None not in columns[0] + columns[1]:
            assert sorted(forms) == sorted(forms, key=get_sort_rank)


def test_the_default_hash_is_crc32():
    assert stable_hash("123456789") == 0xCBF43926  # the algorithm's published check value
    assert stable_hash("é") == zlib.crc32("é".encode())


@pytest.mark.parametrize(
    "key", [[1], (1, {}), np.nan, np.float32("nan"), pd.NaT, np.datetime64("NaT"), pd.NA, np.zeros(2), len]
)
def test_keys_that_cannot_work(key):
    with pytest.raises(UnusableKeyError):
        normalize_key(key)
