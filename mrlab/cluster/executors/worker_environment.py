"""The driver's process-wide settings, which a worker adopts so that user code behaves as it does inline."""

import importlib
import os
import sys
from dataclasses import dataclass
from typing import Any, Self
lazy import csv
lazy import decimal

from mrlab.serialization.user_code import is_user_module

DIALECT_ATTRIBUTES = (
    *("delimiter", "doublequote", "escapechar", "lineterminator"),
    *("quotechar", "quoting", "skipinitialspace", "strict"),
)


@dataclass(frozen=True, eq=False)
class WorkerEnvironment:
    directory: str
    import_path: list[str]
    variables: dict[str, str]
    recursion_limit: int
    max_integer_digits: int
    decimal_context: decimal.Context | None
    csv_dialects: dict[str, dict[str, Any]]

    @classmethod
    def capture_settings(cls) -> Self:
        """Return the current settings of this process. A module that is not imported has its defaults."""
        dialect_names = csv.list_dialects() if "csv" in sys.modules else []
        return cls(
            os.getcwd(),
            list(sys.path),
            os.environ.copy(),
            sys.getrecursionlimit(),
            sys.get_int_max_str_digits(),
            decimal.getcontext().copy() if "decimal" in sys.modules else None,
            {
                name: {
                    attribute: getattr(csv.get_dialect(name), attribute) for attribute in DIALECT_ATTRIBUTES
                }
                for name in dialect_names
            },
        )

    def apply_settings(self) -> None:
        """Adopt these settings, and unload the user's modules, which may have been edited since."""
        os.chdir(self.directory)
        sys.path[:] = self.import_path
        os.environ.clear()
        os.environ.update(self.variables)
        sys.setrecursionlimit(self.recursion_limit)
        sys.set_int_max_str_digits(self.max_integer_digits)
        if self.decimal_context:
            decimal.setcontext(self.decimal_context)
        for name, attributes in self.csv_dialects.items():
            csv.register_dialect(name, **attributes)
        for name in [name for name, module in list(sys.modules.items()) if module and name != "__main__"]:
            if is_user_module(name):
                del sys.modules[name]
        importlib.invalidate_caches()
