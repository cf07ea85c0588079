"""PySpark's SparkContext: configuration, the cluster, and shared variables."""

import getpass
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mrlab.cluster.config import Cluster, resolve_cluster
from mrlab.dataflow.call_site import make_driver_error, make_unsupported_error
from mrlab.dataflow.conf import Settings, SparkConf, parse_size, validate_partition_count
from mrlab.dataflow.creation import RDDFactory
from mrlab.dataflow.hints import make_attribute_error
from mrlab.dataflow.operator_context import active_context
from mrlab.dataflow.rdd import RDD
from mrlab.dataflow.run import DataflowRun
from mrlab.dataflow.session import Session
from mrlab.dataflow.variables import Accumulator, AccumulatorParam, Broadcast
from mrlab.errors import UsageError
from mrlab.validation import validate_integer

UNSUPPORTED_ATTRIBUTES = {
    "it needs Hadoop's Java classes. Try textFile or pickleFile": (
        "hadoopFile hadoopRDD newAPIHadoopFile newAPIHadoopRDD sequenceFile"
    ),
    "tasks are sent the code that they use, and addFile distributes data files": (
        "addPyFile addArchive listArchives PACKAGE_EXTENSIONS"
    ),
    "it runs one job at a time, which an interrupt stops": (
        "cancelAllJobs cancelJobGroup cancelJobsWithTag addJobTag removeJobTag getJobTags clearJobTags "
        "setInterruptOnCancel"
    ),
    "sc.last_run has a job's status and full trace": "statusTracker show_profiles dump_profiles",
    "there is no JVM": "setSystemProperty getSystemProperty",
}


class Context(RDDFactory):
    """The entry point of the RDD API, also exported as `SparkContext`.

    >>> sc = Context("local[2]")
    >>> words = sc.parallelize(["to be or", "not to be"]).flatMap(str.split)
    >>> sorted(words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b).collect())
    [('be', 2), ('not', 1), ('or', 1), ('to', 2)]

    master       "local[4]" makes 4 the default number of partitions; otherwise it is the cluster's slots
    cluster      the nodes, clock, executor and faults that each action runs with
    buffer_size  bytes that an operator may buffer before it spills (100 MB)
    cache_size   bytes of cached partitions that a node may store (500 MB)
    pipelined    stream shuffles from producers to consumers, instead of storing them
    batch_size   records that a pipelined producer reads in one turn (1,000)
    """

    _latest: ClassVar[Context | None] = None
    version = "4.0.0"  # the version of the PySpark API that is implemented
    uiWebUrl = None

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        *,
        conf: SparkConf | None = None,
        cluster: Cluster | None = None,
        **settings: Any,
    ) -> None:
        _require_driver()
        self._conf = SparkConf().setAll(conf.getAll() if conf else [])
        self.master = master or self._conf.get("spark.master") or "local[*]"
        app_name = appName or self._conf.get("spark.app.name")
        self.appName = app_name or "mrlab"
        self._conf.setMaster(self.master).setAppName(self.appName)
        if unknown := settings.keys() - vars(Settings()).keys():
            raise make_unsupported_error(
                f"the argument {min(unknown)}=", f"the supported settings are {', '.join(vars(Settings()))}"
            )
        if memory := self._conf.get("spark.python.worker.memory"):
            settings.setdefault("buffer_size", parse_size("spark.python.worker.memory", memory))
        self._session = Session(resolve_cluster(cluster), Settings(**settings), app_name)
        self.defaultParallelism = self._resolve_default_parallelism()
        self.defaultMinPartitions = min(self.defaultParallelism, 2)
        self.startTime = int(time.time() * 1000)
        self.applicationId = f"local-{self.startTime}"
        self.resources: dict[str, Any] = {}
        self._properties = self._session.local_properties
        self.environment = self._session.executor_variables
        for key, value in self._conf.getAll():
            if (name := key.removeprefix("spark.executorEnv.")) != key:
                self.environment[name] = value
        max_result_size = self._conf.get("spark.driver.maxResultSize") or "1g"
        self._max_result_bytes = (
            0 if max_result_size == "0" else parse_size("spark.driver.maxResultSize", max_result_size)
        )
        self._checkpoint_directory: str | None = None
        Context._latest = self

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> Context:
        """Return the most recent context unless it was stopped, or else a new one with `conf`."""
        _require_driver()
        return Context._latest or cls(conf=conf)

    @property
    def last_run(self) -> DataflowRun:
        """The Run of the latest action. Raises `UsageError` if no action has run."""
        if self._session.last_run is None:
            hint = "Transformations are lazy. Call an action, such as collect() or count()."
            raise make_driver_error(UsageError, "last_run is not set, because no action has run yet.", hint)
        return self._session.last_run

    @property
    def cluster(self) -> Cluster:
        """The cluster that actions run on, each with its own clock.

        Assigning it affects only later actions.
        """
        return self._session.cluster

    @cluster.setter
    def cluster(self, cluster: Cluster) -> None:
        cluster = resolve_cluster(cluster)
        for node in range(cluster.nodes, self.cluster.nodes):
            self._session.remove_node_blocks(node)
        self._session.cluster = cluster

    def on_run(self, observer: Callable[[DataflowRun], object]) -> None:
        """Call `observer(run)` after every later action that succeeds."""
        self._session.observers.append(observer)

    def lose_node(self, node: int) -> None:
        """Restart `node` between actions, which loses its cached partitions and its shuffle output."""
        self._session.remove_node_blocks(validate_integer("node", node, 0, self.cluster.nodes - 1))

    def broadcast(self, value: Any) -> Broadcast:
        """Return a broadcast variable for `value`, which tasks read as `.value`."""
        stager = self._session.create_stager()
        with stager:
            extent = stager.stage_bytes(stager.serializer.dumps(value))
            self._session.seal_stager(stager)
        return Broadcast(next(self._session.variable_ids), extent, value, stager)

    def accumulator(self, value: Any, accum_param: AccumulatorParam | None = None) -> Accumulator:
        """Return an accumulator that starts at `value`, and adds with `accum_param`.

        Updates inside a transformation are applied again when a partition is recomputed. Raises `UsageError`
        if `value` is not a number and `accum_param` is None.
        """
        if accum_param is None and not isinstance(value, (int, float, complex)):
            raise make_driver_error(
                UsageError,
                f"An accumulator of type {type(value).__name__} needs accum_param=, an AccumulatorParam.",
            )
        accumulator = Accumulator(next(self._session.variable_ids), value, accum_param or AccumulatorParam())
        self._session.accumulators[accumulator.aid] = accumulator
        return accumulator

    def runJob(
        self,
        rdd: RDD,
        partitionFunc: Callable[[Iterable[Any]], Iterable[Any]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[Any]:
        """Return the concatenated results of `partitionFunc` on the `partitions` of `rdd`, by default all.

        `allowLocal` is ignored.
        """
        last_index = rdd.getNumPartitions() - 1
        partition_indexes = (
            None
            if partitions is None
            else [validate_integer("a partition", index, 0, last_index) for index in partitions]
        )
        return list(rdd.mapPartitions(partitionFunc)._run_job(partition_indexes))

    def addFile(self, path: Any, recursive: bool = False) -> None:
        """Distribute the file `path`, or with `recursive=True` a local directory, for `SparkFiles.get`."""
        self._session.check_running()
        if os.path.isdir(path):
            if not recursive:
                raise make_driver_error(
                    UsageError, f"addFile was given the directory {path}.", "Pass recursive=True."
                )
            return self._session.file_registry.add_directory(Path(os.path.abspath(path)))
        files = self._session.find_files(path)
        if len(files) != 1:
            message = f"addFile takes one file or a local directory, but {path} matches {len(files)} files."
            raise make_driver_error(UsageError, message, "Call it once for each file.")
        return self._session.file_registry.add_file(files[0])

    @property
    def listFiles(self) -> list[str]:
        """The URLs of the files that `addFile` added."""
        paths = self._session.file_registry.source_paths.values()
        return [path if "://" in path else f"file:{path}" for path in paths]

    def setCheckpointDir(self, dirName: Any) -> None:
        """Write checkpoints to a new, randomly named subdirectory of `dirName`."""
        directory = os.fsdecode(dirName).removeprefix("file://").rstrip("/")
        self._checkpoint_directory = (
            f"{directory if '://' in directory else os.path.abspath(directory)}/{os.urandom(8).hex()}"
        )

    def getCheckpointDir(self) -> str | None:
        """Return this context's checkpoint directory, or None if it is not set."""
        return self._checkpoint_directory

    def getConf(self) -> SparkConf:
        """Return a copy of the configuration."""
        return SparkConf().setAll(self._conf.getAll())

    def setJobDescription(self, value: str | None) -> None:
        """Use `value` as the name of later runs, which the player shows as its title."""
        self._session.job_description = self._properties["spark.job.description"] = value

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Set the `groupId` and `description` of later jobs. `interruptOnCancel` is ignored."""
        self.setLocalProperty("spark.jobGroup.id", groupId)
        self.setJobDescription(description)

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Set the property `key` to `value`. Tasks read it with `TaskContext.getLocalProperty`."""
        self._properties[key] = value

    def getLocalProperty(self, key: str) -> str | None:
        """Return the local property `key`, or None if it is not set."""
        return self._properties.get(key)

    def setLogLevel(self, logLevel: str) -> None:
        """Do nothing: mrlab writes no log, so `logLevel` is ignored."""

    def sparkUser(self) -> str:
        """Return the name of the current user."""
        return getpass.getuser()

    @property
    def pythonVer(self) -> str:
        """The major and minor version of Python."""
        return f"{sys.version_info.major}.{sys.version_info.minor}"

    def stop(self) -> None:
        """Release all cached partitions and shuffle output. Later actions raise `UsageError`."""
        self._session.stop()
        if Context._latest is self:
            Context._latest = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Context master={self.master} appName={self.appName}>"

    if not TYPE_CHECKING:  # so that mypy still rejects an unknown attribute

        def __getattr__(self, name: str) -> Any:
            raise make_attribute_error(self, "SparkContext", name, UNSUPPORTED_ATTRIBUTES, {})

    def _resolve_default_parallelism(self) -> int:
        local_match = re.fullmatch(r"local(?:\[\s*(\d+|\*)\s*(?:,\s*\d+\s*)?\])?", str(self.master))
        if not local_match:
            raise make_unsupported_error(
                f"the master {self.master!r}",
                'use a master such as "local[4]", and set the nodes with cluster=',
            )
        requested = self._conf.get("spark.default.parallelism") or local_match[1] or "1"
        slot_count = self.cluster.nodes * self.cluster.slots
        count = int(requested) if requested.isdecimal() else slot_count if requested == "*" else requested
        return validate_partition_count("The default parallelism", count)


def _require_driver() -> None:
    if active_context.get(None):
        raise UsageError(
            "A context cannot be created or used inside a task.",
            hint="Only the driver can create RDDs. Try a join, or share data with sc.broadcast(...).",
            code="dataset-inside-task",
        )
