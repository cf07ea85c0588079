"""The subset of PySpark's `SparkSession` that a program needs to obtain its `SparkContext`."""

from collections.abc import Mapping
from typing import Any, Self

from mrlab.dataflow.call_site import make_unsupported_error
from mrlab.dataflow.conf import SparkConf
from mrlab.dataflow.context import Context


class Builder:
    """Collects the settings of a `SparkSession`. Each setter returns the builder."""

    def __init__(self) -> None:
        self._conf = SparkConf()

    def __get__(self, instance: object, owner: type) -> Builder:
        return Builder()  # each access to `SparkSession.builder` returns a new builder

    def master(self, master: str) -> Self:
        """Set `spark.master` to `master`."""
        return self.config("spark.master", master)

    def appName(self, name: str) -> Self:
        """Set `spark.app.name` to `name`."""
        return self.config("spark.app.name", name)

    def config(
        self,
        key: str | None = None,
        value: Any = None,
        conf: SparkConf | None = None,
        *,
        map: Mapping[str, Any] | None = None,
    ) -> Self:
        """Set `key` to `value`, or copy the settings of `conf` or `map`."""
        options = dict(conf.getAll()) if conf else {str(key): value} if map is None else map
        for name, option in options.items():
            self._conf.set(name, str(option).lower() if isinstance(option, bool) else option)
        return self

    def getOrCreate(self) -> SparkSession:
        """Return a session for the active context, or for a new one with these settings."""
        return SparkSession(Context.getOrCreate(self._conf))


class SparkSession:
    """A wrapper that provides `sparkContext`. DataFrame attributes raise `UnsupportedError`."""

    builder = Builder()

    def __init__(self, sparkContext: Context) -> None:
        self.sparkContext = sparkContext

    def stop(self) -> None:
        """Stop the underlying context."""
        self.sparkContext.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise make_unsupported_error(
            f"SparkSession.{name}", "it has no DataFrames. Try .sparkContext, or mrlab.sql"
        )
