"""Executors run task code: in the caller, in worker processes or on Dask. The choice changes no result."""
