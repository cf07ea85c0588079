"""Vectorized expression evaluation. Only a Python function is called row by row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import MAX_PRECISION, Array
from mrlab.sql.errors import ValueProblem
from mrlab.sql.expressions import COMPARISONS, PYTHON_UDF, Call, Column, Expression, Literal, is_call
from mrlab.sql.kernels.batches import ColumnBatch, Vector, to_mask
from mrlab.sql.kernels.casts import cast_column, convert_python_values
from mrlab.sql.kernels.functions import FUNCTIONS

type PythonCaller = Callable[[str, list[tuple[Any, ...]]], list[Any]]  # runs the named function on each row


class Evaluator:
    def __init__(self, call_python: PythonCaller | None = None) -> None:
        self.call_python = call_python

    def evaluate_expression(self, expression: Expression, batch: ColumnBatch) -> Array:
        """Return the value of `expression` for each row of `batch`.

        Raises ValueProblem on an overflow or an invalid cast.
        """
        match expression:
            case Column(id=id):
                return batch.columns[id]
            case Literal(type, value):
                return pa.repeat(pa.scalar(value, type), batch.row_count)
            case Call(name="CASE"):
                return self.evaluate_case(expression, batch)
            case Call(name="coalesce", arguments=(first, *fallbacks)):
                column = self.evaluate_expression(first, batch)
                for fallback in fallbacks:
                    column = pc.coalesce(
                        column, self._evaluate_masked(fallback, batch, to_mask(column.is_null()))
                    )
                return column
            case Call(name=name) if name == PYTHON_UDF:
                return self.evaluate_row_by_row(expression, batch)
            case Call(type, "CAST" | "TRY_CAST" as name, options):
                column = self.evaluate_expression(expression.arguments[0], batch)
                return cast_column(
                    column, type, options[0] if options else MAX_PRECISION, lenient=name == "TRY_CAST"
                )
        assert isinstance(expression, Call)
        return self.evaluate_vectorized(expression, batch)

    def evaluate_vectorized(self, call: Call, batch: ColumnBatch) -> Array:
        """Return `call` evaluated on `batch` by one call of a compiled kernel."""
        first, *rest = call.arguments
        if call.name in COMPARISONS and isinstance(rest[0], Literal):
            arguments = [self.evaluate_expression(first, batch), pa.scalar(rest[0].value, rest[0].type)]
        else:
            arguments = [self.evaluate_expression(argument, batch) for argument in call.arguments]
        try:
            return FUNCTIONS[call.name].kernel(*arguments, *call.options)
        except (pa.ArrowInvalid, ArithmeticError) as error:
            raise ValueProblem(f"{call} cannot be computed: {error}.") from None

    def evaluate_row_by_row(self, call: Call, batch: ColumnBatch) -> Array:
        """Return the Python function `call` evaluated on `batch`, with one interpreter call per row.

        Every argument is converted to a Python object, and the results are converted back to a column.
        """
        assert self.call_python
        name = call.options[0]
        columns = [self.evaluate_expression(argument, batch).to_pylist() for argument in call.arguments]
        results = self.call_python(
            name, list(zip(*columns, strict=True)) if columns else [()] * batch.row_count
        )
        return convert_python_values(results, call.type, f"{name} returned")

    def evaluate_case(self, call: Call, batch: ColumnBatch) -> Array:
        """Return the CASE `call` evaluated on `batch`.

        Each branch is evaluated only on the rows that select it, so that a WHEN can guard a cast that would
        fail.
        """
        batch, branches = batch.select_columns(call.references), call.arguments
        undecided = np.ones(batch.row_count, bool)
        result = pa.nulls(batch.row_count, call.type)
        for when, then in zip(branches[::2], branches[1::2], strict=False):
            mask = to_mask(self._evaluate_masked(when, batch, undecided)) & undecided
            result = pc.if_else(mask, self._evaluate_masked(then, batch, mask), result)
            undecided &= ~mask
        return pc.if_else(undecided, self._evaluate_masked(branches[-1], batch, undecided), result)

    def _evaluate_masked(self, expression: Expression, batch: ColumnBatch, mask: Vector) -> Array:
        if not isinstance(expression, Call) or mask.all():
            return self.evaluate_expression(expression, batch)
        values = self.evaluate_expression(
            expression, batch.select_columns(expression.references).apply_mask(mask)
        )
        return values.take(pa.array(np.cumsum(mask) - 1, mask=~mask))

    def evaluate_projection(self, expressions: Mapping[str, Expression], batch: ColumnBatch) -> ColumnBatch:
        """Return a batch with one column per entry of `expressions`, evaluated on `batch`."""
        return ColumnBatch(
            batch.row_count,
            {id: self.evaluate_expression(expression, batch) for id, expression in expressions.items()},
        )

    def evaluate_predicates(self, predicates: Iterable[Expression], batch: ColumnBatch) -> Vector:
        """Return a mask of the rows of `batch` that satisfy all `predicates`.

        A predicate that is expensive or can fail is evaluated last, on the remaining rows only.
        """
        mask = np.ones(batch.row_count, bool)
        for condition in sorted(predicates, key=_is_expensive_or_fallible):
            if _is_expensive_or_fallible(condition):
                mask &= to_mask(self._evaluate_masked(condition, batch, mask))
            else:
                mask &= to_mask(self.evaluate_expression(condition, batch))
        return mask


def _is_expensive_or_fallible(condition: Expression) -> bool:
    return any(
        is_call(subexpression, PYTHON_UDF, "CAST", "sqrt", "ln", "log", "strptime")
        for subexpression in condition.walk()
    )
