"""PySpark's RDD."""

from mrlab.dataflow.hashing import portable_hash
from mrlab.dataflow.rdd.api import RDD

__all__ = ["RDD", "portable_hash"]
