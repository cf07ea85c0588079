"""Wrote data/pickles/version-2. The file names each function of mrlab that rebuilds a definition."""

import functools
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
lazy import json

lazy import module_that_is_not_installed

from mrlab import dataflow

MISSING = sentinel("MISSING")
type Amount = int


class Unit(Enum):
    METRE = "m"


@functools.cache
def double(number):
    return 2 * number


@dataclass(frozen=True, repr=False)
class Length:
    amount: Amount
    unit: Unit

    def describe(self):
        return json.dumps(double(self.amount)) if self.amount else module_that_is_not_installed.ZERO


if __name__ == "__main__":
    records = dataflow.Context().parallelize([(Length(3, Unit.METRE), MISSING)], 1)
    records.saveAsPickleFile(Path(__file__).with_name("data") / "pickles" / "version-2")
