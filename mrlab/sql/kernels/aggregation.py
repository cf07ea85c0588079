"""Hash aggregation and the aggregate functions, all of which ignore NULLs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import DATE, FLOAT, INT, TIMESTAMP, Array, get_scale, get_type_name
from mrlab.sql.errors import ValueProblem
from mrlab.sql.expressions import AggregateCall, Column
from mrlab.sql.kernels import numbers
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch, Vector, coalesce_batches, to_integers, to_mask
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import GroupIndex
from mrlab.sql.kernels.memory import KeyedInput, MemoryManager, peek_batches
from mrlab.sql.plans import Aggregate

# The function that merges each aggregate's partial results. A holistic one, such as median, has none.
MERGE_FUNCTIONS = {"count": "total", "total": "total", "sum": "sum", "min": "min", "max": "max"}


def is_mergeable(call: AggregateCall) -> bool:
    """Return whether `call` can be computed by merging partial results."""
    return call.name in MERGE_FUNCTIONS and not call.distinct


def make_merge_aggregate(aggregate: Aggregate) -> Aggregate:
    """Return the final aggregate that merges the partial results of `aggregate`."""
    keys = {id: Column(key.type, id) for id, key in aggregate.keys.items()}
    aggregates = {
        id: AggregateCall(call.type, MERGE_FUNCTIONS[call.name], arguments=(Column(call.type, id),))
        for id, call in aggregate.aggregates.items()
    }
    return Aggregate((aggregate,), keys, aggregates, "final")


def execute_aggregate(
    node: Aggregate, batches: Iterable[ColumnBatch], evaluator: Evaluator, memory: MemoryManager
) -> Iterator[ColumnBatch]:
    """Yield the result of `node` over `batches`, using `evaluator` and spilling through `memory`.

    It buffers one row per group, or every input row if an aggregate is not mergeable.
    """
    holistic = {id: aggregate for id, aggregate in node.aggregates.items() if not is_mergeable(aggregate)}
    if not holistic:
        is_single_batch, batches = peek_batches(
            _aggregate_partially(node, batches, evaluator, memory.limit_bytes), memory.limit_bytes // 2
        )
        if is_single_batch or node.phase == "partial":  # a later stage merges partial results
            yield from batches
            return
        node = make_merge_aggregate(node)
    elif (
        all(call.distinct for call in holistic.values())
        and len({r.arguments for r in holistic.values()}) == 1
    ):
        node = _rewrite_distinct(node, holistic)
        assert isinstance(node.input, Aggregate)
        yield from execute_aggregate(
            node, execute_aggregate(node.input, batches, evaluator, memory), evaluator, memory
        )
        return
    for rows, _ in memory.partition_to_fit(KeyedInput(batches, node.input.schema, list(node.keys.values()))):
        yield aggregate_batch(node, rows, evaluator)


def _rewrite_distinct(node: Aggregate, distinct: dict[str, AggregateCall]) -> Aggregate:
    """Rewrite count(DISTINCT x) as two aggregates: group by x as well, then count those groups."""
    (value,) = next(iter(distinct.values())).arguments
    other_aggregates = {id: aggregate for id, aggregate in node.aggregates.items() if id not in distinct}
    column = Column(value.type, "distinct")
    outer = make_merge_aggregate(
        replace(node, keys={**node.keys, column.id: value}, aggregates=other_aggregates)
    )
    non_distinct = {id: replace(call, distinct=False, arguments=(column,)) for id, call in distinct.items()}
    return replace(
        outer, keys={id: outer.keys[id] for id in node.keys}, aggregates={**outer.aggregates, **non_distinct}
    )


def _aggregate_partially(
    node: Aggregate, batches: Iterable[ColumnBatch], evaluator: Evaluator, limit_bytes: int
) -> Iterator[ColumnBatch]:
    """Yield as few partial results as possible. All but the last exceed half of `limit_bytes`."""

    def merge_buffered() -> ColumnBatch:
        return (
            buffered[0]
            if len(buffered) == 1
            else aggregate_batch(merge, ColumnBatch.concat_batches(buffered, node.schema), evaluator)
        )

    merge, buffered = make_merge_aggregate(node), list[ColumnBatch]()
    for batch in coalesce_batches(batches, BATCH_ROWS // 2):
        buffered.append(aggregate_batch(node, batch, evaluator))
        is_full = sum(partial_result.size for partial_result in buffered) > limit_bytes
        if (
            is_full
            or sum(partial_result.row_count for partial_result in buffered)
            > 2 * buffered[0].row_count + 8 * BATCH_ROWS
        ):
            buffered = [merge_buffered()]
            if is_full and buffered[0].size > limit_bytes // 2:
                yield buffered.pop()
    yield merge_buffered()


def aggregate_batch(node: Aggregate, rows: ColumnBatch, evaluator: Evaluator) -> ColumnBatch:
    """Return one row per group of `rows`, with the keys and aggregates of `node` from `evaluator`."""
    keys = evaluator.evaluate_projection(node.keys, rows)
    groups = GroupIndex(list(keys.columns.values()), rows.row_count)
    all_codes = groups.codes.astype(np.intp)
    all_counts = np.bincount(all_codes, minlength=groups.group_count)
    results = dict(keys.take_rows(groups.get_representative_indices()).columns) if node.keys else {}
    for id, call in node.aggregates.items():
        codes, counts = all_codes, all_counts
        values = evaluator.evaluate_expression(call.arguments[0], rows) if call.arguments else None
        if values is not None and (values.null_count or call.distinct):
            codes, values = codes[to_mask(values.is_valid())], values.drop_null()
            if call.distinct:
                unique_indices = GroupIndex(
                    [pa.array(codes), values], len(codes)
                ).get_representative_indices()
                codes, values = codes[unique_indices], values.take(unique_indices)
            counts = np.bincount(codes, minlength=groups.group_count)
        results[id] = AGGREGATE_KERNELS[call.name](values, codes, counts)
    return ColumnBatch(groups.group_count, results)


def _compute_sums(values: Array, codes: Vector, counts: Vector) -> Array:
    if values.type == FLOAT:
        return pa.array(np.bincount(codes, values.to_numpy(), len(counts)), FLOAT, mask=counts == 0)

    def sum_integers(integers: Vector) -> Vector:
        totals = np.zeros(len(counts), integers.dtype)
        np.add.at(totals, codes, integers)
        return totals

    return compute_exact_sums(values, int(counts.max(initial=0)), sum_integers, counts == 0)


def compute_exact_sums(
    values: Array, max_group_size: int, sum_integers: Callable[[Vector], Vector], null_mask: Vector
) -> Array:
    """Return exact sums of the integers or decimals in `values`, with NULL where `null_mask` is true.

    `sum_integers` computes the sums from unscaled integers, and adds at most `max_group_size` values into
    each. Raises ValueProblem if a sum overflows the type.
    """
    type, scale = values.type, get_scale(values.type)
    integers = to_integers(values) if type == INT else numbers.to_unscaled(values)
    if integers is not None and numbers.get_max_magnitude(integers) * max_group_size < 2**63:
        totals = sum_integers(integers)
        return (
            pa.array(totals, mask=null_mask)
            if type == INT
            else numbers.from_unscaled(totals, type, null_mask)
        )
    # An int64 sum could overflow, so use Python's arbitrary-precision integers.
    unbounded = [
        int(Decimal(value or 0).scaleb(scale, numbers.EXACT_CONTEXT)) for value in values.to_pylist()
    ]
    exact = sum_integers(np.array(unbounded, object)).tolist()
    try:
        exact = (
            exact
            if type == INT
            else [Decimal(total).scaleb(-scale, numbers.EXACT_CONTEXT) for total in exact]
        )
        return pa.array(exact, type, mask=null_mask)
    except OverflowError, pa.ArrowInvalid:
        raise ValueProblem(
            f"A sum overflows {get_type_name(type)}.", hint="Cast the values to DECIMAL or DOUBLE."
        ) from None


def _compute_extremes(reducer: np.ufunc, values: Array, codes: Vector, counts: Vector) -> Array:
    def select_extremes(integers: Vector) -> Vector:
        extremes = np.zeros(len(counts), integers.dtype)
        extremes[codes] = integers
        reducer.at(extremes, codes, integers)
        return extremes

    if values.type in (INT, DATE, TIMESTAMP):
        return pa.array(select_extremes(to_integers(values)), mask=counts == 0).view(values.type)
    encoded = values.dictionary_encode()  # Compare other types by rank among the distinct values.
    order = pc.sort_indices(encoded.dictionary)
    ranks = np.argsort(order.to_numpy())[encoded.indices.to_numpy()]
    return encoded.dictionary.take(order.take(pa.array(select_extremes(ranks), mask=counts == 0)))


def _compute_variances(ddof: int, values: Array, codes: Vector, counts: Vector) -> Array:
    floats = values.to_numpy()
    with np.errstate(all="ignore"):
        means = np.bincount(codes, floats, len(counts)) / counts
        squares = np.bincount(codes, (floats - means[codes]) ** 2, len(counts))
        return pa.array(squares / (counts - ddof), mask=counts <= ddof)


def _compute_medians(values: Array, codes: Vector, counts: Vector) -> Array:
    floats = values.to_numpy()
    sorted_values, starts = np.append(floats[np.lexsort((floats, codes))], 0), np.cumsum(counts) - counts
    lower, upper = sorted_values[starts + (counts - 1) // 2], sorted_values[starts + counts // 2]
    return pa.array((lower + upper) / 2, mask=counts == 0)


# A kernel takes the values, each value's group code, and each group's value count.
AGGREGATE_KERNELS: dict[str, Callable[[Array, Vector, Vector], Array]] = {
    "count": lambda values, codes, counts: pa.array(counts, INT),
    "total": lambda values, codes, counts: _compute_sums(values, codes, counts).fill_null(0),
    "sum": _compute_sums,
    "min": partial(_compute_extremes, np.minimum),
    "max": partial(_compute_extremes, np.maximum),
    "var_samp": partial(_compute_variances, 1),
    "var_pop": partial(_compute_variances, 0),
    "median": _compute_medians,
}
