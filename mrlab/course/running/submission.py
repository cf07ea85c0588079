"""A learner's answer to one exercise: its functions and settings, serialized when `check` is called."""

import linecache
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mrlab.course.inspection import compute_fingerprints, format_part, is_stub
from mrlab.runtime.task_failure import format_source_name
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.serialization.syntax import find_imported_modules


@dataclass(frozen=True)
class Submission:
    code: bytes
    names: dict[str, str]  # each part as source code: "count_words", or "3"
    fingerprints: dict[str, list[str]]
    sources: dict[str, list[str]]  # the lines of each cell that the code comes from
    cell_names: dict[str, str]  # each cell's display name, by file name
    stubs: dict[str, str]  # the names of the parts that are not implemented
    imports: list[str]  # the modules that the parts import when they are called

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], serializer: RecordSerializer | None = None) -> Submission:
        """Serialize the implemented `parts`, by role, with `serializer`. Raises an error if one cannot be."""
        implemented_parts = {
            role: part for role, part in parts.items() if part is not None and not is_stub(part)
        }
        code = serialize_closure(implemented_parts, serializer or RecordSerializer())
        files = [file for file in list(linecache.cache) if os.fsencode(file) in code]
        return cls(
            code,
            {role: format_part(role, part) for role, part in implemented_parts.items()},
            {role: compute_fingerprints(role, part) for role, part in implemented_parts.items()},
            {file: linecache.getlines(file) for file in files},
            {os.path.basename(file): format_source_name(file) for file in files},
            {role: format_part(role, part) for role, part in parts.items() if is_stub(part)},
            [module for part in implemented_parts.values() for module in find_imported_modules(part)],
        )
