"""SQL on three engines. sqlglot parses the query, and Arrow and NumPy compute on columns.

Read it in this order:

    query       validates the arguments and stages the tables and functions
    binder/     parses the text and binds it to a logical plan (plans, expressions)
    optimiser/  rewrites the logical plan, and inserts exchanges to give a physical plan
    engines/    splits it into stages, as MapReduce, a dataflow engine or an MPP database would
    kernels/    implements each operator on column batches
    sources/    reads tables, and provides their schemas and statistics
"""

from mrlab.sql.errors import QueryError
from mrlab.sql.settings import ENGINES, RULES

# Lazy, because a worker needs only the kernels and not the parser.
lazy from mrlab.sql.chaining import table
lazy from mrlab.sql.query import plan, run
lazy from mrlab.sql.sources.catalog import read_text

__all__ = ["ENGINES", "RULES", "QueryError", "plan", "read_text", "run", "table"]
