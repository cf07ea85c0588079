"""Load a saved run as the subclass of `Run` that its engine returns."""

import os
from collections.abc import Callable

from mrlab.trace import archive
from mrlab.trace.run import Run
lazy from mrlab.dataflow.run import DataflowRun
lazy from mrlab.joins.results import JoinRun
lazy from mrlab.pregel.results import PregelRun
lazy from mrlab.sql.results import QueryRun

# Each value is a function, so that loading a run imports only its own engine.
RUN_TYPES: dict[str, Callable[[], type[Run]]] = {
    "sql": lambda: QueryRun,
    "join": lambda: JoinRun,
    "dataflow": lambda: DataflowRun,
    "pregel": lambda: PregelRun,
}


def load(path: str | os.PathLike[str]) -> Run:
    """Return the run that `run.save` wrote to the .json file `path`. It can be played, but not rerun.

    Raises InputError if the file is missing, damaged, too large or from a newer release.
    """
    run = archive.read_run(path)
    run_type = RUN_TYPES.get(run.trace.setup.engine, lambda: Run)()
    return run_type(run.trace, run.counters, run.stored_parts, run.failure)
