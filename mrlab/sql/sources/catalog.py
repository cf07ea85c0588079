"""The catalog of tables and Python functions. A table is opened only if the query references it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAliasType

from mrlab.errors import UsageError
from mrlab.serialization.user_code import get_signature
from mrlab.sql.datatypes import PYTHON_TYPES, TEXT, DataType
from mrlab.sql.errors import QueryError
from mrlab.sql.sources.base import TableSource
from mrlab.sql.sources.csv_tables import CsvSource
from mrlab.sql.sources.diagnostics import TypeDiagnostic
from mrlab.sql.sources.json_tables import JsonSource
from mrlab.sql.sources.memory import MemorySource
from mrlab.sql.sources.parquet import ParquetSource
from mrlab.sql.sources.text import LinesSource
from mrlab.storage.files import COMPRESSIONS, File, LocalFile
from mrlab.storage.formats.columns import normalize_name, validate_path
from mrlab.storage.formats.csv_files import CsvReader, read_csv
from mrlab.storage.formats.json_lines import JsonLinesReader, read_jsonl
from mrlab.storage.formats.parquet import ParquetReader, read_parquet
from mrlab.storage.formats.text import TextFile, validate_encoding
from mrlab.storage.inputs import InputStager
from mrlab.storage.splits import InputSource, Reader
from mrlab.trace.run import Run

READERS: dict[str, Callable[[str], Reader]] = {".csv": read_csv, ".tsv": read_csv, ".parquet": read_parquet}
READERS |= {".pq": read_parquet, ".jsonl": read_jsonl, ".ndjson": read_jsonl, ".json": read_jsonl}
SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
PYTHON_TYPE_NAMES = ", ".join(kind.__name__ for kind in PYTHON_TYPES)


@dataclass(frozen=True)
class LinesReader(Reader):
    path: str
    parse: Callable[[str], Any] | None = None
    schema: dict[str, DataType] = field(default_factory=lambda: {"line": TEXT})
    encoding: str | None = None

    def open_source(self, file: File, encoding: str) -> InputSource:
        return TextFile(file, self.encoding or encoding)


def read_text(
    path: str | os.PathLike[str],
    parse: Callable[[str], Any] | None = None,
    columns: Mapping[str, type] | None = None,
    *,
    encoding: str | None = None,
) -> Reader:
    """Return a reader that presents the text at `path`, in `encoding`, as a table.

    `parse(line)` returns a tuple or a dict of the `columns`, or None to skip the line. Without a parser the
    table has one column, `line`. Raises UsageError if only one of `parse` and `columns` is passed, or if a
    column's type is unsupported.
    """
    path, encoding = validate_path(path), encoding and validate_encoding(encoding)
    if parse is None and columns is None:
        return LinesReader(path, encoding=encoding)
    if not callable(parse) or not isinstance(columns, Mapping) or not columns:
        raise UsageError('read_text takes a parser together with its columns, such as {"status": int}.')
    if invalid_types := [
        kind for kind in columns.values() if not isinstance(kind, type) or kind not in PYTHON_TYPES
    ]:
        raise UsageError(f"A column's type is one of {PYTHON_TYPE_NAMES}, not {invalid_types[0]!r}.")
    return LinesReader(
        path, parse, {str(name): PYTHON_TYPES[kind] for name, kind in columns.items()}, encoding
    )


@dataclass(frozen=True)
class PythonFunction:
    function: Callable[..., Any]
    return_type: DataType

    @staticmethod
    def from_argument(name: str, argument: Any) -> PythonFunction:
        """Return the function `name` from `argument`: an annotated function or a (function, type) pair.

        Raises UsageError without a supported return type, which the binder needs before any row is read.
        """
        function, kind = argument if isinstance(argument, tuple) and len(argument) == 2 else (argument, None)
        kind = kind or _get_return_type(function)
        annotation = (
            (kind.__name__ if isinstance(kind, type) else str(kind))
            .replace("typing.Optional[", "")
            .strip("]")
        )
        type_names = {word.strip().rpartition(".")[2] for word in annotation.split("|")} - {"None"}
        types = [
            sql_type for python_type, sql_type in PYTHON_TYPES.items() if {python_type.__name__} == type_names
        ]
        if not callable(function) or not types:
            raise UsageError(
                f"The function {name!r} must declare its return type: one of {PYTHON_TYPE_NAMES}.",
                hint=f"Write  def {name}(...) -> float:  or pass functions={{{name!r}: (function, float)}}.",
            )
        return PythonFunction(function, types[0])

    def validate_argument_count(self, name: str, argument_count: int) -> None:
        """Raise QueryError if the function `name` does not accept `argument_count` arguments."""
        try:
            get_signature(self.function).bind(*range(argument_count))
        except TypeError as error:
            raise QueryError(f"{name} cannot be called with {argument_count} arguments: {error}.") from None
        except ValueError:
            pass  # some built-ins have no signature


class Catalog:
    def __init__(self, tables: Any, functions: Any, stager: InputStager) -> None:
        for option, argument in (("tables", tables), ("functions", functions)):
            if not isinstance(argument, Mapping) or not all(isinstance(name, str) for name in argument):
                raise UsageError(f'{option}= takes a dict by name, as in {option}={{"name": ...}}.')
        self.tables: Mapping[str, Any] = tables
        self.functions = {
            name.lower(): PythonFunction.from_argument(name, argument) for name, argument in functions.items()
        }
        self.code = {f"function {name}": function.function for name, function in self.functions.items()}
        self.stager = stager
        self.sources: dict[str, TableSource] = {}
        self.diagnostics: dict[str, TypeDiagnostic] = {}  # by column id

    def resolve_table_name(self, name: str) -> str | None:
        """Return the table name that matches `name`, exactly or else ignoring case, or None."""
        return (
            name
            if name in self.tables
            else next((t for t in self.tables if normalize_name(t) == normalize_name(name)), None)
        )

    def get_source(self, name: str) -> TableSource:
        """Return the source of the table `name`, opening it on first use."""
        if name not in self.sources:
            self.sources[name] = self._open_source(name, self.tables[name])
        return self.sources[name]

    def _open_source(self, name: str, table: Any) -> TableSource:
        if isinstance(table, (str, os.PathLike)):
            table = self._select_reader(os.fsdecode(table))
        if isinstance(table, Run):
            if table.failure:
                raise UsageError(f"The run given as {name!r} failed, so it has no output to query.")
            table = table.to_arrow() if hasattr(table, "to_arrow") else table.to_pandas()
        if not isinstance(table, Reader):
            return MemorySource(name, table, self.stager)
        if isinstance(table, ParquetReader):
            files = tuple(self.stager.find_input_files(table.path))
            is_cacheable = all(isinstance(file, LocalFile) for file in files)
            return (_open_parquet_source if is_cacheable else _open_parquet_source.__wrapped__)(files, table)
        inputs: list[Any] = self.stager.stage_input(table, None)
        if isinstance(table, LinesReader):
            if table.parse:
                self.code[f"parser of {name}"] = table.parse
            return LinesSource(inputs, table.schema, table.parse and f"parser of {name}")
        if not isinstance(table, (CsvReader, JsonLinesReader)):
            raise UsageError(f"A query cannot read the table {name!r} with a {type(table).__name__}.")
        return CsvSource(inputs) if isinstance(table, CsvReader) else JsonSource(inputs)

    def _select_reader(self, path: str) -> Reader:
        suffixes = set()
        for file in self.stager.find_input_files(path):
            stem, suffix = os.path.splitext(file.name.lower())
            suffixes.add(os.path.splitext(stem)[1] if suffix in COMPRESSIONS else suffix)
        if suffixes.intersection(SPREADSHEET_SUFFIXES):
            raise UsageError(f"{path} is a spreadsheet. Save it as CSV, or pass pandas.read_excel(path).")
        readers = {READERS.get(suffix, read_text) for suffix in suffixes}
        if len(readers) > 1:
            raise UsageError(
                f"{path} has files of several formats: {sorted(suffixes)}. Pick one with a glob."
            )
        return readers.pop()(path)


@lru_cache(maxsize=32)
def _open_parquet_source(files: tuple[File, ...], reader: ParquetReader) -> TableSource:
    """Cache the source and its statistics across queries. A modified file has a different cache key."""
    return ParquetSource(reader.open_files(files))


def _get_return_type(function: Any) -> Any:
    """Return the return annotation of `function` with type aliases resolved, or None."""
    try:
        annotation = get_signature(function).return_annotation
    except TypeError, ValueError:  # not callable, or a built-in without a signature
        return None
    while isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    return annotation
