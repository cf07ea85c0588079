"""The `Run` of a query, which adds column names and the query plan."""

from typing import Any

import pyarrow as pa
lazy import pandas as pd

from mrlab.display import render_report
from mrlab.sql.datatypes import TYPE_NAMES
from mrlab.trace.explanation import Explanation
from mrlab.trace.reports.runs import QueryPlanReport
from mrlab.trace.run import Run


class QueryRun(Run):
    """`output` is a list of tuples, which are in order only if the query has an ORDER BY."""

    @property
    def columns(self) -> list[str]:
        return list(self.trace.setup.settings["columns"])

    @property
    def plan(self) -> Any:
        """The plan before and after optimising, with estimated and actual rows and each choice's reason."""
        return render_report(QueryPlanReport(self.trace.setup.settings, self.trace))

    def to_pandas(self) -> pd.DataFrame:
        """Return the result as a DataFrame."""
        return pd.DataFrame(self.output, columns=self.columns)

    def to_arrow(self) -> pa.Table:
        """Return the result as an Arrow table."""
        by_name = {name: type for type, name in TYPE_NAMES.items()}  # Arrow infers a decimal's scale
        types = [by_name.get(name) for name in self.trace.setup.settings["types"]]
        columns = [pa.array([row[i] for row in self.output], type) for i, type in enumerate(types)]
        return pa.table(columns, self.columns)

    def explain(self) -> str:
        """Return the remarks on the plan, followed by the explanation of the run."""
        return Explanation("\n\n".join([*self.plan.describe_execution(), super().explain()]))
