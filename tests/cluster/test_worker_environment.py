"""User code sees the driver's modules and interpreter settings on every executor."""

import csv
import decimal
import importlib
import sys

import pytest

from mrlab import Cluster, mapreduce


@pytest.fixture(params=["inline", "processes"])
def evaluate(request):
    def evaluate_in_tasks(function):
        run = mapreduce.run(
            range(4), lambda _: [function()], splits=4, cluster=Cluster(executor=request.param)
        )
        return set(run.output)

    return evaluate_in_tasks


def test_module_imported_inside_a_task_is_current_after_a_reload(evaluate, tmp_path, monkeypatch):
    def get_factor():
        from edited_helper import FACTOR

        return FACTOR

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited_helper.py").write_text("FACTOR = 300")
    helper = importlib.import_module("edited_helper")
    try:
        assert evaluate(get_factor) == {300}
        (tmp_path / "edited_helper.py").write_text("FACTOR = 1")
        importlib.reload(helper)
        assert evaluate(get_factor) == {1}
    finally:
        del sys.modules["edited_helper"]


def test_decimal_context_applies_in_tasks(evaluate):
    def round_price():
        return str(decimal.Decimal("2.665").quantize(decimal.Decimal("0.01")))

    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        assert evaluate(round_price) == {"2.67"}
    assert evaluate(round_price) == {"2.66"}


def test_recursion_limit_and_csv_dialect_apply_in_tasks(evaluate):
    def get_depth(remaining=5000):
        return remaining and 1 + get_depth(remaining - 1)

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    csv.register_dialect("pipes", delimiter="|")
    try:
        assert evaluate(lambda: (get_depth(), *next(csv.reader(["a|b"], "pipes")))) == {(5000, "a", "b")}
    finally:
        sys.setrecursionlimit(limit)
        csv.unregister_dialect("pipes")
