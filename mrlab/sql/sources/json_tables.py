"""JSON Lines as a table, with a column for each key."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mrlab.errors import Error
from mrlab.runtime.task_context import TaskContext
from mrlab.sql import datatypes as t
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.casts import CONVERSION_ERRORS, convert_python_values
from mrlab.sql.plans import Schema
from mrlab.sql.sources.base import SAMPLE_ROWS, TableSplit
from mrlab.sql.sources.diagnostics import TEXT_ORDER_WARNING, TypeDiagnostic, diagnose_formatted_numbers
from mrlab.sql.sources.key_case import KeyCaseChecker
from mrlab.sql.sources.text import TextSource, TextTableSplit
from mrlab.storage.formats.json_arrow import parse_json_lines
from mrlab.storage.formats.json_lines import JsonLinesSplit
from mrlab.storage.formats.text import TextSplit
from mrlab.storage.splits import Batch, InputSource


class JsonSource(TextSource):
    """Any line can introduce a key, so schema inference makes one full pass over the files."""

    def __init__(self, inputs: Sequence[InputSource]) -> None:
        super().__init__(inputs)
        types_by_key: defaultdict[str, set[type]] = defaultdict(set)
        self.row_count, sample_rows, arrow_schema = 0, list[Any](), None
        key_checker = KeyCaseChecker()
        for split in self.get_file_splits(1):
            for lines in TextSplit.read_batches(split):
                # Fast path: lines that Arrow parses with the current schema cannot change it.
                if (
                    arrow_schema is not None
                    and len(sample_rows) == SAMPLE_ROWS
                    and not self.unusable  # a later row may show that two spellings are distinct keys
                    and parse_json_lines(lines.records, arrow_schema, "error") is not None
                ):
                    self.row_count += len(lines.records)
                    continue
                rows = split.parse_batch(lines).records
                self.row_count += len(rows)
                key_checker.add_rows(rows)
                self.unusable = key_checker.get_errors()
                sample_rows += rows[: SAMPLE_ROWS - len(sample_rows)]
                for key, kind in dict.fromkeys((k, type(v)) for row in rows for k, v in row.items()):
                    types_by_key[key] |= {kind} - {type(None)}
                with suppress(*CONVERSION_ERRORS):
                    batch_schema = pa.schema(pa.infer_type(rows))
                    arrow_schema = pa.unify_schemas(
                        [batch_schema if arrow_schema is None else arrow_schema, batch_schema],
                        promote_options="permissive",
                    )
        for name, kinds in types_by_key.items():
            if name in self.unusable:
                continue
            if kinds == {int, float} or (len(kinds) == 1 and kinds <= t.PYTHON_TYPES.keys()):
                self.schema[name] = t.FLOAT if float in kinds else t.PYTHON_TYPES[next(iter(kinds))]
            else:
                self.schema[name] = t.TEXT if kinds else t.NULL
                type_names = " and ".join(sorted(kind.__name__ for kind in kinds))
                cause = f"The column {name!r} is text because it holds {type_names}."
                has_numbers = kinds & {int, float}
                self.diagnostics[name] = (
                    TypeDiagnostic(f"{cause} Use TRY_CAST.", TEXT_ORDER_WARNING)
                    if has_numbers
                    else TypeDiagnostic(cause)
                )
            if kinds == {str} and (
                diagnostic := diagnose_formatted_numbers(name, [r[name] for r in sample_rows if r.get(name)])
            ):
                self.diagnostics[name] = diagnostic
            with suppress(Error):
                self.sample[name] = _build_column(sample_rows, name, self.schema[name], "")

    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        return list(map(JsonTableSplit, self.get_file_splits(split_count)))


def _build_column(rows: list[dict[str, Any]], name: str, type: t.DataType, path: str) -> t.Array:
    values = [row.get(name) for row in rows]
    if type == t.TEXT:
        values = [v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
    return convert_python_values(values, type, f"{path}, key {name!r}, holds")


@dataclass
class JsonTableSplit(TextTableSplit):
    split: JsonLinesSplit

    def read_batches(self, schema: Schema, context: TaskContext) -> Iterator[tuple[ColumnBatch, float]]:
        for lines in TextSplit.read_batches(self.split):
            table = parse_json_lines(lines.records, pa.schema(schema.items()), "ignore")
            if table is None:
                yield self._parse_with_python(lines, schema), lines.progress
            else:
                yield (
                    ColumnBatch(len(table), {name: table[name].combine_chunks() for name in schema}),
                    lines.progress,
                )

    def _parse_with_python(self, lines: Batch, schema: Schema) -> ColumnBatch:
        rows = self.split.parse_batch(lines).records
        return ColumnBatch(
            len(rows), {name: _build_column(rows, name, type, self.path) for name, type in schema.items()}
        )
