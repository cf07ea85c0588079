"""PySpark's RDD interface. A method validates its arguments and adds a lineage node, or runs a job."""

import copy
import heapq
import math
import random
import shlex
import sys
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate, chain, count, islice, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol, Self

from mrlab.dataflow import sampling, shuffle_reader, shuffle_writer
from mrlab.dataflow.call_site import CallSite, EmptyError, make_driver_error, make_unsupported_error
from mrlab.dataflow.conf import SparkConf, StorageLevel, validate_partition_count
from mrlab.dataflow.description import format_debug_string, format_label
from mrlab.dataflow.expansion import apply_to_partition, get_guarded_type, guard_result, limit_expansion
from mrlab.dataflow.hashing import Partitioner, portable_hash
from mrlab.dataflow.hints import (
    EQUIVALENT_METHODS,
    make_attribute_error,
    make_lazy_evaluation_error,
    validate_function,
    validate_key_function,
)
from mrlab.dataflow.lineage import (
    Edge,
    Node,
    StorageState,
    get_live_parents,
    snapshot_lineage,
    sort_topologically,
)
from mrlab.dataflow.operator_context import buffer_records
from mrlab.dataflow.rdd.numeric import (
    BoundedFloat,
    StatCounter,
    count_buckets,
    find_smallest_hashes,
    is_present,
    make_exact_estimate,
)
from mrlab.dataflow.rdd.partition_functions import (
    compute_cartesian_product,
    concatenate_partitions,
    extract_pairs,
    format_lines,
    pipe_partition,
    probe_broadcast_table,
    return_unchanged,
    validate_pairs,
    wrap_cogroups,
    zip_partitions,
)
from mrlab.dataflow.receivers import ResultIterable
from mrlab.dataflow.session import Session
from mrlab.dataflow.snapshots import DriverOnly
from mrlab.dataflow.task_body import ResultSink
from mrlab.errors import UsageError
from mrlab.runtime.iterator_guards import OnePassIterator, guard_iterator
from mrlab.runtime.parallelism import MAX_SPLITS
from mrlab.runtime.second_pass import check_single_pass
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.values import IMMUTABLE
from mrlab.storage.iterables import MAX_ITEMS
from mrlab.trace.run import Run
from mrlab.validation import validate_choice, validate_integer, validate_number

type Function = Callable[..., Any]
UNSUPPORTED_ATTRIBUTES = {
    "it needs Hadoop's Java classes. Try saveAsTextFile or saveAsPickleFile": (
        "saveAsHadoopDataset saveAsHadoopFile saveAsSequenceFile saveAsNewAPIHadoopDataset "
        "saveAsNewAPIHadoopFile"
    ),
    "it has no DataFrames. Try mrlab.sql, or pandas.DataFrame(rdd.collect())": "toDF",
    "it has no barrier execution mode": "barrier",
    "all slots have the same resources": "withResources",
}
type MapSideAggregator = Callable[[Iterable[Any]], Iterator[Groups]]
CODECS = {"GzipCodec": ".gz", "BZip2Codec": ".bz2"}


class DriverContext(Protocol):
    """The part of `Context` that its RDDs use."""

    _session: Session
    _conf: SparkConf
    _max_result_bytes: int

    @property
    def defaultParallelism(self) -> int: ...

    def getCheckpointDir(self) -> str | None: ...


class RDD(DriverOnly):
    """A partitioned collection, defined by its lineage. Transformations are lazy; each action runs a job."""

    # Identity, caching and checkpoints

    def __init__(self, context: DriverContext, node: Node) -> None:
        self.context = self.ctx = context
        self._session: Session = context._session
        self._lineage_node, self._dataset = node, node.dataset
        self._local_checkpoint = False
        self.is_checkpointed = False  # whether checkpoint() was called; see also isCheckpointed()

    def id(self) -> int:
        """Return the RDD's id, which is unique within its context."""
        return self._dataset.id

    def name(self) -> str | None:
        """Return the name that `setName` set, or None."""
        return self._dataset.name

    def setName(self, name: str) -> Self:
        """Set the `name` that the player and `toDebugString` show, and return this RDD."""
        self._dataset.name = str(name)
        return self

    def getNumPartitions(self) -> int:
        """Return the number of partitions."""
        return self._node.num_partitions

    @property
    def partitioner(self) -> Partitioner | None:
        """The partitioner of the RDD's keys, or None if their partitioning is unknown."""
        return self._node.partitioner

    def toDebugString(self) -> bytes:
        """Return the lineage, newest RDD first. As in PySpark it is bytes, so print it with `.decode()`."""
        return format_debug_string(self._node).encode()

    def getResourceProfile(self) -> None:
        """Return None: resource profiles are not supported."""

    def cache(self) -> Self:
        """Persist each partition in its node's memory when an action first computes it. Return this RDD."""
        return self.persist()

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        """Persist at `storageLevel`, and return this RDD. Raises `UsageError` if it has a different level."""
        if not isinstance(storageLevel, StorageLevel):
            raise make_driver_error(
                UsageError, f"persist takes a StorageLevel, such as DISK_ONLY, not {storageLevel!r}."
            )
        if self.is_cached and storageLevel != self.getStorageLevel():
            raise make_driver_error(
                UsageError, "This RDD has a storage level already.", "Call unpersist() to change it."
            )
        return self._update_storage(level=storageLevel)

    def unpersist(self, blocking: bool = False) -> Self:
        """Drop the cached partitions, and return this RDD. `blocking` is ignored."""
        self._dataset.storage_state = replace(
            self._dataset.storage_state, level=StorageLevel.NONE, blocks={}, lost_checksums={}
        )
        return self

    def getStorageLevel(self) -> StorageLevel:
        """Return the storage level, which is `StorageLevel.NONE` unless the RDD is persisted."""
        return self._dataset.storage_state.level

    @property
    def is_cached(self) -> bool:
        """Whether the RDD is marked as persisted."""
        return self._dataset.storage_state.is_cached

    def cached_partitions(self) -> dict[int, int]:
        """Return {partition: node} for the cached partitions. Not in PySpark."""
        return {
            index: persisted.node for index, persisted in sorted(self._dataset.storage_state.blocks.items())
        }

    def checkpoint(self) -> None:
        """At the next action, write this RDD to durable storage and truncate its lineage.

        Raises `UsageError` if `setCheckpointDir` has not been called.
        """
        if (directory := self.context.getCheckpointDir()) is None:
            hint = 'First call, for example:  sc.setCheckpointDir("checkpoints")'
            raise make_driver_error(UsageError, "checkpoint() needs a checkpoint directory.", hint)
        self._set_checkpoint_directory(directory)
        self.is_checkpointed = True

    def localCheckpoint(self) -> None:
        """Like `checkpoint`, but write to the context's scratch directory."""
        self._local_checkpoint = self._dataset.storage_state.checkpoint_directory is None
        self._set_checkpoint_directory(self._session.scratch().root)

    def isCheckpointed(self) -> bool:
        """Return whether the checkpoint has been written."""
        return self._dataset.storage_state.checkpoint_splits is not None

    def isLocallyCheckpointed(self) -> bool:
        """Return whether the RDD is marked for a local checkpoint."""
        return self._local_checkpoint

    def getCheckpointFile(self) -> str | None:
        """Return the checkpoint's directory, or None if it is local or not yet written."""
        return (
            self._dataset.storage_state.checkpoint_directory
            if self.isCheckpointed() and not self._local_checkpoint
            else None
        )

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Drop the shuffle output in this RDD's lineage, so that the next action recomputes it."""
        for node in sort_topologically([self._node], get_live_parents):
            if node.edge:
                node.dataset.storage_state = StorageState()

    def __repr__(self) -> str:
        size = f"{self.getNumPartitions()} partitions"
        return f"<RDD {format_label(self._node)}: {size}; collect() or take(n) returns its records>"

    if not TYPE_CHECKING:  # so that mypy still rejects an unknown attribute

        def __getattr__(self, name: str) -> Any:
            raise make_attribute_error(self, "RDD", name, UNSUPPORTED_ATTRIBUTES, EQUIVALENT_METHODS)

    def __iter__(self) -> Any:
        hint = "Return them to the driver with collect() or take(n), or transform them with map()."
        # Python would replace the message of a TypeError raised here.
        raise make_lazy_evaluation_error("records to iterate over", hint, UsageError)

    def __len__(self) -> int:
        raise make_lazy_evaluation_error(
            "length", "Try count() for the number of its records, or collect() for a list of them."
        )

    def __getitem__(self, index: Any) -> Any:
        raise make_lazy_evaluation_error(
            "records to index", "Try first(), take(n), collect()[i], or for pairs lookup(key)."
        )

    def __bool__(self) -> bool:
        return True

    # Transformations of any records

    def map(self, f: Function, preservesPartitioning: bool = False) -> Self:
        """Return an RDD of `f(record)` for each record.

        `preservesPartitioning` asserts that keys are unchanged.
        """
        validate_function(f)
        # Not the built-in map(), which would treat a StopIteration from `f` as the end of the records.
        return self._add_narrow_node(
            lambda _, records: (f(record) for record in records), preservesPartitioning
        )

    def flatMap(self, f: Function, preservesPartitioning: bool = False) -> Self:
        """Return an RDD of the items of `f(record)` for each record."""
        call_site, guarded_type = CallSite.capture(), get_guarded_type(validate_function(f))
        return self._add_expanding_node(
            lambda _, records: chain.from_iterable(
                guard_result(call_site, items) if type(items := f(record)) is guarded_type else items
                for record in records
            ),
            preservesPartitioning,
        )

    def filter(self, f: Function) -> Self:
        """Return an RDD of the records for which `f(record)` is true."""
        validate_function(f)
        return self._add_narrow_node(
            lambda _, records: (record for record in records if f(record)), preserves_partitioning=True
        )

    def mapPartitions(self, f: Function, preservesPartitioning: bool = False) -> Self:
        """Return an RDD of the items of `f(records)`, where `records` iterates once over a partition."""
        check_single_pass(validate_function(f), parameter_index=0)
        return self.mapPartitionsWithIndex(lambda _, records: f(records), preservesPartitioning)

    def mapPartitionsWithIndex(self, f: Function, preservesPartitioning: bool = False) -> Self:
        """Like `mapPartitions`, but call `f(partition_index, records)`."""
        check_single_pass(f, parameter_index=1)
        return self._add_expanding_node(
            partial(apply_to_partition, CallSite.capture(), validate_function(f, 2)), preservesPartitioning
        )

    def mapPartitionsWithSplit(self, f: Function, preservesPartitioning: bool = False) -> Self:
        """PySpark's deprecated name for `mapPartitionsWithIndex`."""
        return self.mapPartitionsWithIndex(f, preservesPartitioning)

    def glom(self) -> Self:
        """Return an RDD with one list of records for each partition."""
        return self._add_narrow_node(lambda _, records: [list(records)])

    def keyBy(self, f: Function) -> Self:
        """Return an RDD of `(f(record), record)` pairs."""
        validate_function(f)
        return self.map(lambda record: (f(record), record))

    def pipe(self, command: str, env: dict[str, str] | None = None, checkCode: bool = False) -> Self:
        """Return an RDD of the output lines of `command`, which reads each partition's records as lines.

        `env` is the command's entire environment. With `checkCode`, a non-zero exit code fails the task.
        """
        run_command = partial(pipe_partition, shlex.split(command), env or {}, checkCode)
        return self._add_expanding_node(lambda _, records: run_command(records))

    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> Self:
        """Return a random sample, which is deterministic for a `seed`.

        `fraction` is each record's probability, or `withReplacement` its expected number of occurrences.
        """
        rate, seed = validate_number("fraction", fraction, 0), sampling.resolve_seed(seed)
        return self._add_narrow_node(
            partial(sampling.sample_partition, withReplacement, lambda _: rate, seed),
            preserves_partitioning=True,
        )

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> list[Self]:
        """Return disjoint RDDs that divide the records at random, from `seed`, in proportion to `weights`."""
        total, seed = (
            sum(validate_number("a weight", weight, 0) for weight in weights),
            sampling.resolve_seed(seed),
        )
        if not total:
            raise make_driver_error(UsageError, "randomSplit needs a weight above 0.")
        edges = [0.0, *accumulate(weight / total for weight in weights)]
        return [
            self._add_narrow_node(
                partial(sampling.sample_range, edges[i], edges[i + 1], seed), preserves_partitioning=True
            )
            for i in range(len(weights))
        ]

    def union(self, other: Self) -> Self:
        """Return an RDD of the records of this RDD and `other`, including duplicates, without a shuffle."""
        return self._add_union_node([other])

    def __add__(self, other: Self) -> Self:
        return self.union(other)

    def cartesian(self, other: Self) -> Self:
        """Return an RDD of all pairs of a record of this RDD and a record of `other`."""
        num_partitions = self._validate_operand(other).getNumPartitions()
        return self._add_node(
            [self._snapshot, other._snapshot],
            validate_integer(
                "The product of the numbers of partitions",
                self.getNumPartitions() * num_partitions,
                0,
                MAX_SPLITS,
            ),
            lambda _, lefts, rights: compute_cartesian_product(lefts, buffer_records(rights)),
            narrow_dependency=lambda index: [(0, index // num_partitions), (1, index % num_partitions)],
        )

    def zip(self, other: Self) -> Self:
        """Return an RDD that pairs records with those of `other` by position.

        Both need the same number of partitions, and the same number of records in each partition.
        """
        num_partitions, other_partition_count = (
            self.getNumPartitions(),
            self._validate_operand(other).getNumPartitions(),
        )
        if num_partitions != other_partition_count:
            raise make_driver_error(
                UsageError,
                f"zip needs equal numbers of partitions, not {num_partitions} and {other_partition_count}.",
            )
        return self._add_node(
            [self._snapshot, other._snapshot], num_partitions, partial(zip_partitions, CallSite.capture())
        )

    def zipWithIndex(self) -> Self:
        """Return an RDD of `(record, index)`, from 0. An extra stage counts each partition's records."""
        num_partitions = self.getNumPartitions()
        sizes = [self._add_broadcast_edge(lambda records: [sum(1 for _ in records)])] * (num_partitions > 1)
        return self._add_node(
            [self._snapshot, *sizes],
            num_partitions,
            lambda index, records, sizes=(): zip(records, count(sum(islice(sizes, index)))),
        )

    def zipWithUniqueId(self) -> Self:
        """Return an RDD of `(record, id)`. The ids may have gaps, so no extra stage is needed."""
        num_partitions = self.getNumPartitions()
        return self._add_narrow_node(lambda index, records: zip(records, count(index, num_partitions)))

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> Self:
        """Return an RDD with adjacent partitions merged into `numPartitions`.

        With `shuffle`, it is `repartition`.
        """
        num_partitions, parent_count = (
            validate_partition_count("numPartitions", numPartitions),
            self.getNumPartitions(),
        )
        if shuffle:
            edge = self._add_edge(
                "repartition",
                num_partitions,
                lambda index: shuffle_writer.make_round_robin_router(num_partitions, index),
            )
            return self._add_node(
                [edge], num_partitions, lambda _, frames: shuffle_reader.flatten_frames(frames)
            )
        num_partitions = min(num_partitions, parent_count)
        return self._add_node(
            [self._snapshot],
            num_partitions,
            concatenate_partitions,
            narrow_dependency=lambda i: [
                (0, index)
                for index in range(
                    i * parent_count // num_partitions, (i + 1) * parent_count // num_partitions
                )
            ],
        )

    def repartition(self, numPartitions: int) -> Self:
        """Return an RDD with the records shuffled round-robin into `numPartitions` partitions."""
        return self.coalesce(numPartitions, shuffle=True)

    # Transformations of (key, value) pairs

    def keys(self) -> Self:
        """Return an RDD of the key of each pair."""
        call_site = CallSite.capture()
        return self._add_narrow_node(lambda _, rows: shuffle_writer.extract_keys(call_site, rows))

    def values(self) -> Self:
        """Return an RDD of the value of each pair."""
        return self._transform_pairs(lambda pairs: map(itemgetter(1), pairs), preserves_partitioning=False)

    def mapValues(self, f: Function) -> Self:
        """Return an RDD of `(key, f(value))`. Unlike `map`, it preserves the partitioner."""
        validate_function(f)
        return self._transform_pairs(lambda pairs: ((key, f(value)) for key, value in pairs))

    def flatMapValues(self, f: Function) -> Self:
        """Return an RDD of `(key, item)` for each item of `f(value)`. It preserves the partitioner."""
        call_site, guarded_type = CallSite.capture(), get_guarded_type(validate_function(f))

        def flatten_values(_: int, rows: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
            for key, value in extract_pairs(call_site, rows):
                items = f(value)
                for item in guard_result(call_site, items) if type(items) is guarded_type else items:
                    yield key, item

        return self._add_expanding_node(flatten_values, preserves_partitioning=True)

    def sampleByKey(
        self, withReplacement: bool, fractions: Mapping[Any, float], seed: int | None = None
    ) -> Self:
        """Like `sample`, but each pair is sampled at the rate `fractions[key]`."""
        rates, validate_pair = (
            {key: validate_number("a fraction", f, 0) for key, f in fractions.items()},
            CallSite.capture().validate_pair,
        )
        sample = partial(
            sampling.sample_partition,
            withReplacement,
            lambda record: rates[validate_pair(record)[0]],
            sampling.resolve_seed(seed),
        )
        return self._add_narrow_node(sample, preserves_partitioning=True)

    def partitionBy(self, numPartitions: int | None, partitionFunc: Function = portable_hash) -> Self:
        """Return an RDD with each pair shuffled to partition `partitionFunc(key) % numPartitions`."""
        return self._partition_by(
            Partitioner(self._resolve_partition_count(numPartitions), validate_function(partitionFunc)),
            "repartition",
        )

    def combineByKey(
        self,
        createCombiner: Function,
        mergeValue: Function,
        mergeCombiners: Function,
        numPartitions: int | None = None,
        partitionFunc: Function = portable_hash,
    ) -> Self:
        """Return an RDD of `(key, combiner)`, with a map-side combine before the shuffle.

        In each partition, `createCombiner(value)` starts a key's combiner and `mergeValue(combiner, value)`
        extends it. After the shuffle, `mergeCombiners(a, b)` merges them. `numPartitions` and `partitionFunc`
        are as for `partitionBy`.
        """
        partitioner, merge_combiners = (
            Partitioner(self._resolve_partition_count(numPartitions), partitionFunc),
            validate_function(mergeCombiners, 2),
        )
        aggregate = partial(
            shuffle_writer.combine_pairs,
            CallSite.capture(),
            validate_function(createCombiner),
            validate_function(mergeValue, 2),
        )
        return self._shuffle_by_key(
            [self], partitioner, aggregate, partial(shuffle_reader.merge_combiners, merge_combiners)
        )

    def reduceByKey(
        self, func: Function, numPartitions: int | None = None, partitionFunc: Function = portable_hash
    ) -> Self:
        """Return an RDD of each key's values reduced with the associative and commutative `func`."""
        return self.combineByKey(return_unchanged, func, func, numPartitions, partitionFunc)

    def aggregateByKey(
        self,
        zeroValue: Any,
        seqFunc: Function,
        combFunc: Function,
        numPartitions: int | None = None,
        partitionFunc: Function = portable_hash,
    ) -> Self:
        """Return an RDD of each key's values folded with `seqFunc` in a partition and `combFunc` across them.

        Each partition starts each key from a copy of `zeroValue`, so it must be an identity element.
        """
        parts = zeroValue if type(zeroValue) in (tuple, list, set) else [zeroValue]
        copy_zero = copy.copy if IMMUTABLE.issuperset(map(type, parts)) else copy.deepcopy

        def create_combiner(value: Any) -> Any:
            return seqFunc(copy_zero(zeroValue), value)

        return self.combineByKey(create_combiner, seqFunc, combFunc, numPartitions, partitionFunc)

    def foldByKey(
        self,
        zeroValue: Any,
        func: Function,
        numPartitions: int | None = None,
        partitionFunc: Function = portable_hash,
    ) -> Self:
        """Like `aggregateByKey` from `zeroValue`, with `func` as both functions."""
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def groupByKey(self, numPartitions: int | None = None, partitionFunc: Function = portable_hash) -> Self:
        """Return an RDD of `(key, values)`.

        Every value is shuffled, so prefer `reduceByKey` for an aggregate.
        """
        if callable(numPartitions):
            hint = "Try .groupByKey().mapValues(f), or to choose the key, groupBy(f)."
            raise make_driver_error(UsageError, "groupByKey takes no function.", hint)
        partitioner = Partitioner(self._resolve_partition_count(numPartitions), partitionFunc)
        return self._group_by_key(
            [],
            partitioner,
            lambda groups: ((k, ResultIterable(values)) for k, (values,) in groups),
            allow_long_rows=False,
        )

    def groupBy(
        self, f: Function, numPartitions: int | None = None, partitionFunc: Function = portable_hash
    ) -> Self:
        """Return an RDD of `(key, records)`, grouped by the key `f(record)`."""
        return self.keyBy(f)._mark_internal().groupByKey(numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> Self:
        """Return an RDD without duplicate records, in `numPartitions` partitions."""
        return self._wrap_as_keys().reduceByKey(lambda first, _: first, numPartitions)._mark_internal().keys()

    def cogroup(self, other: Self, numPartitions: int | None = None) -> Self:
        """Return an RDD of `(key, (values, other_values))` for each key of this RDD or `other`."""
        return self._add_cogroup_node([other], numPartitions, wrap_cogroups)

    def groupWith(self, other: Self, *others: Self) -> Self:
        """Like `cogroup`, with `other` and any number of `others`."""
        return self._add_cogroup_node([other, *others], None, wrap_cogroups)

    def join(self, other: Self, numPartitions: int | None = None) -> Self:
        """Return the inner join with `other`: `(key, (left, right))` for all values with equal keys."""
        return self._add_cogroup_node(
            [other], numPartitions, partial(shuffle_reader.join_groups, False, False)
        )

    def leftOuterJoin(self, other: Self, numPartitions: int | None = None) -> Self:
        """Like `join`, plus `(key, (left, None))` for the keys that `other` lacks."""
        return self._add_cogroup_node(
            [other], numPartitions, partial(shuffle_reader.join_groups, True, False)
        )

    def rightOuterJoin(self, other: Self, numPartitions: int | None = None) -> Self:
        """Like `join`, plus `(key, (None, right))` for the keys that only `other` has."""
        return self._add_cogroup_node(
            [other], numPartitions, partial(shuffle_reader.join_groups, False, True)
        )

    def fullOuterJoin(self, other: Self, numPartitions: int | None = None) -> Self:
        """Like `join` with `other`, plus the unmatched values of both sides, paired with None."""
        return self._add_cogroup_node([other], numPartitions, partial(shuffle_reader.join_groups, True, True))

    def broadcastJoin(self, small: Self, how: str = "inner") -> Self:
        """Return a broadcast hash join: every task loads all of `small`, and this RDD is not shuffled.

        `how` is "inner" or "left". PySpark has this join only for DataFrames.
        """
        validate_choice("how", how, ("inner", "left"))
        parents = [self._snapshot, self._validate_operand(small)._add_broadcast_edge(return_unchanged)]
        probe = partial(probe_broadcast_table, CallSite.capture(), [None] if how == "left" else [])
        return self._add_node(parents, self.getNumPartitions(), probe, partitioner=self.partitioner)

    def subtractByKey(self, other: Self, numPartitions: int | None = None) -> Self:
        """Return an RDD of the pairs whose key is not in `other`."""
        return self._add_cogroup_node(
            [other],
            numPartitions,
            lambda groups: ((key, value) for key, (lefts, rights) in groups if not rights for value in lefts),
        )

    def subtract(self, other: Self, numPartitions: int | None = None) -> Self:
        """Return an RDD of the records that are not in `other`."""
        return (
            self._wrap_as_keys()
            .subtractByKey(self._validate_operand(other)._wrap_as_keys(), numPartitions)
            ._mark_internal()
            .keys()
        )

    def intersection(self, other: Self) -> Self:
        """Return an RDD of the distinct records that are in both this RDD and `other`."""
        both = self._wrap_as_keys()._add_cogroup_node(
            [self._validate_operand(other)._wrap_as_keys()],
            None,
            lambda groups: (group for group in groups if all(group[1])),
        )
        return both._mark_internal().keys()

    def sortByKey(
        self, ascending: bool = True, numPartitions: int | None = None, keyfunc: Function | None = None
    ) -> Self:
        """Return an RDD sorted by `keyfunc(key)`, range-partitioned into `numPartitions` partitions.

        An extra stage samples the keys to choose balanced ranges.
        """
        _validate_sort_arguments(ascending, keyfunc)
        call_site, num_partitions = CallSite.capture(), self._resolve_partition_count(numPartitions)
        sample_size = min(
            20 * num_partitions, max(200, 60 * num_partitions // max(1, self.getNumPartitions()))
        )
        sample = [
            self._add_broadcast_edge(partial(shuffle_writer.sample_keys, call_site, keyfunc, sample_size))
        ] * (num_partitions > 1)
        make_router = partial(shuffle_writer.make_range_router, call_site, keyfunc, ascending, num_partitions)
        edge = self._add_edge("sort", num_partitions, lambda _, *sample: make_router(*sample), *sample)
        return self._add_node(
            [edge],
            num_partitions,
            lambda _, frames: shuffle_reader.sort_pairs(
                keyfunc, ascending, shuffle_reader.flatten_frames(frames)
            ),
        )

    def sortBy(self, keyfunc: Function, ascending: bool = True, numPartitions: int | None = None) -> Self:
        """Like `sortByKey`, but sort any records by `keyfunc(record)`."""
        return (
            self.keyBy(keyfunc)._mark_internal().sortByKey(ascending, numPartitions)._mark_internal().values()
        )

    def repartitionAndSortWithinPartitions(
        self,
        numPartitions: int | None = None,
        partitionFunc: Function = portable_hash,
        ascending: bool = True,
        keyfunc: Function | None = None,
    ) -> Self:
        """Like `partitionBy`, and then sort each partition by `keyfunc(key)`, as MapReduce's shuffle does."""
        _validate_sort_arguments(ascending, keyfunc)
        partitioned = self._partition_by(
            Partitioner(self._resolve_partition_count(numPartitions), partitionFunc), "sort"
        )
        return (partitioned if partitioned is self else partitioned._mark_internal())._add_narrow_node(
            lambda _, pairs: shuffle_reader.sort_pairs(keyfunc, ascending, pairs), preserves_partitioning=True
        )

    # Actions

    def collect(self) -> list[Any]:
        """Return all records in partition order.

        The job fails if they exceed `spark.driver.maxResultSize`.
        """
        return list(self._run_job(sink=ResultSink(max_result_bytes=self.context._max_result_bytes)))

    def collectWithJobGroup(
        self, groupId: str, description: str, interruptOnCancel: bool = False
    ) -> list[Any]:
        """Return `collect()`. The arguments are ignored."""
        return self.collect()

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[Any]:
        """Return an iterator over all records, without loading them all. `prefetchPartitions` is ignored."""
        return iter(self._run_job())

    def collectAsMap(self) -> dict[Any, Any]:
        """Return the pairs as a dict. The last value of a duplicate key wins."""
        return dict(self._collect_partition_summaries(partial(validate_pairs, CallSite.capture())))

    def count(self) -> int:
        """Return the number of records."""
        return sum(self._collect_partition_summaries(lambda records: [sum(1 for _ in records)]))

    def take(self, num: int) -> list[Any]:
        """Return the first `num` records, computing only the partitions and records that are needed."""
        if validate_integer("num", num, -sys.maxsize) <= 0:
            return []
        return list(
            islice(
                self._add_narrow_node(lambda _, records: islice(records, num))._run_job(record_limit=num), num
            )
        )

    def first(self) -> Any:
        """Return the first record. Raises `ValueError` if the RDD is empty."""
        return _require_records(self.take(1))[0]

    def isEmpty(self) -> bool:
        """Return whether the RDD has no records."""
        return not self.take(1)

    def top(self, num: int, key: Function | None = None) -> list[Any]:
        """Return the `num` largest records by `key`, in descending order."""
        num, key = validate_integer("num", num, 0), validate_key_function(key)
        return heapq.nlargest(
            num, self._collect_partition_summaries(lambda records: heapq.nlargest(num, records, key)), key
        )

    def takeOrdered(self, num: int, key: Function | None = None) -> list[Any]:
        """Return the `num` smallest records by `key`, in ascending order."""
        num, key = validate_integer("num", num, 0), validate_key_function(key)
        return heapq.nsmallest(
            num, self._collect_partition_summaries(lambda records: heapq.nsmallest(num, records, key)), key
        )

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[Any]:
        """Return `num` random records from `seed`; unless `withReplacement`, at most the RDD's count."""
        if not validate_integer("num", num, 0, MAX_ITEMS) or not (total := self.count()):
            return []
        generator = random.Random(seed := sampling.resolve_seed(seed))
        if num >= total and not withReplacement:
            records = self.collect()
        else:
            rate = sampling.compute_sample_fraction(num, total, withReplacement)
            while len(records := self.sample(withReplacement, rate, seed).collect()) < num:
                seed = generator.randint(0, sys.maxsize)
        generator.shuffle(records)
        return records[:num]

    def reduce(self, f: Function) -> Any:
        """Return the records reduced with `f`, which must be associative and commutative.

        Raises `ValueError` if the RDD is empty.
        """
        validate_function(f, 2)
        combiners = self._collect_partition_summaries(
            lambda records: [reduce(f, records, first) for first in islice(records, 1)]
        )
        return reduce(f, _require_records(combiners))

    def treeReduce(self, f: Function, depth: int = 2) -> Any:
        """Return `reduce(f)`. The driver merges all partial results, whatever the `depth`."""
        validate_integer("depth", depth, 1)
        return self.reduce(f)

    def fold(self, zeroValue: Any, op: Function) -> Any:
        """Return the records folded with `op`, from the identity element `zeroValue`.

        `zeroValue` is used once for each partition, and once more in the driver.
        """
        return self.aggregate(zeroValue, op, op)

    def aggregate(self, zeroValue: Any, seqOp: Function, combOp: Function) -> Any:
        """Like `fold` from `zeroValue`, with `seqOp` within a partition and `combOp` across partitions."""
        return reduce(
            validate_function(combOp, 2), self._fold_partitions(zeroValue, seqOp), copy.deepcopy(zeroValue)
        )

    def treeAggregate(self, zeroValue: Any, seqOp: Function, combOp: Function, depth: int = 2) -> Any:
        """Like `aggregate`, but the driver does not add `zeroValue` again. `depth` has no effect."""
        validate_integer("depth", depth, 1)
        return reduce(validate_function(combOp, 2), self._fold_partitions(zeroValue, seqOp) or [zeroValue])

    def max(self, key: Function | None = None) -> Any:
        """Return the largest record by `key`. Raises `ValueError` if the RDD is empty."""
        return self._select_extreme(partial(max, key=validate_key_function(key)))

    def min(self, key: Function | None = None) -> Any:
        """Return the smallest record by `key`. Raises `ValueError` if the RDD is empty."""
        return self._select_extreme(partial(min, key=validate_key_function(key)))

    def sum(self) -> Any:
        """Return the sum of the records."""
        return sum(self._collect_partition_summaries(lambda records: [sum(records)]))

    def countByValue(self) -> dict[Any, int]:
        """Return {record: number of occurrences}."""
        return self._count_items(iter)

    def countByKey(self) -> dict[Any, int]:
        """Return {key: number of pairs}."""
        call_site = CallSite.capture()
        return self._count_items(partial(shuffle_writer.extract_keys, call_site))

    def reduceByKeyLocally(self, func: Function) -> dict[Any, Any]:
        """Like `reduceByKey` with `func`, but the driver merges the partial results and returns a dict."""
        aggregate = partial(
            shuffle_writer.combine_pairs, CallSite.capture(), lambda value: value, validate_function(func, 2)
        )
        combiners: dict[Any, Any] = {}
        for key, total in self._collect_partition_summaries(
            lambda pairs: chain.from_iterable(groups.iter_pairs() for groups in aggregate(pairs))
        ):
            combiners[key] = func(combiners[key], total) if key in combiners else total
        return combiners

    def lookup(self, key: Any) -> list[Any]:
        """Return the values of `key`. If the RDD has a partitioner, only that key's partition is computed."""
        matching = self._transform_pairs(
            lambda pairs: (value for pair_key, value in pairs if pair_key == key)
        )
        return list(matching._run_job([self.partitioner(key)] if self.partitioner else None))

    def foreach(self, f: Function) -> None:
        """Call `f(record)` for its side effects, which are repeated if a task runs more than once."""
        self.map(f)._mark_internal()._collect_partition_summaries(lambda results: deque(results, maxlen=0))

    def foreachPartition(self, f: Function) -> None:
        """Call `f(records)` on each partition for its side effects."""
        check_single_pass(validate_function(f), parameter_index=0)

        def call_function(_: int, records: Iterable[Any]) -> Iterable[Any]:
            result = f(guard_iterator(records, "the partition"))
            # A lazy result still has effects to run. If `f` returns its input, that is not a second pass.
            return result if isinstance(result, Iterable) and not isinstance(result, OnePassIterator) else ()

        self._add_expanding_node(call_function)._mark_internal()._collect_partition_summaries(
            lambda results: deque(results, maxlen=0)
        )

    def saveAsTextFile(self, path: Any, compressionCodecClass: str | None = None) -> None:
        """Write `str(record)` lines to the new directory `path`, with one part file per partition.

        `compressionCodecClass` names Hadoop's GzipCodec or BZip2Codec. Raises `OutputError` if `path` exists.
        """
        suffix = CODECS.get(compressionCodecClass.rpartition(".")[2]) if compressionCodecClass else ""
        if suffix is None:
            raise make_unsupported_error(str(compressionCodecClass), f"it has only {' and '.join(CODECS)}")
        lines = self._add_narrow_node(lambda _, records: format_lines(records))
        lines._run_job(sink=ResultSink(suffix), destination=self._session.prepare_output(path))

    def saveAsPickleFile(self, path: Any, batchSize: int = 10) -> None:
        """Write the records to the new directory `path`, for `sc.pickleFile`. `batchSize` is ignored.

        Spark cannot read the files, because it uses Hadoop's SequenceFile format. Raises `OutputError` if
        `path` exists.
        """
        self._run_job(sink=ResultSink(pickled=True), destination=self._session.prepare_output(path))

    # Actions on numbers

    def stats(self) -> StatCounter:
        """Return a `StatCounter` of the records.

        As in PySpark, an RDD without partitions raises `ValueError`, while empty partitions give a count of
        0.
        """
        partition_stats = self._collect_partition_summaries(lambda values: [StatCounter(values)])
        return reduce(StatCounter.mergeStats, _require_records(partition_stats), StatCounter())

    def mean(self) -> float:
        """Return the mean of the records."""
        return self.stats().mean()

    def variance(self) -> float:
        """Return the population variance of the records."""
        return self.stats().variance()

    def stdev(self) -> Any:
        """Return the population standard deviation of the records."""
        return self.stats().stdev()

    def sampleVariance(self) -> float:
        """Return the sample variance of the records, which divides by n - 1."""
        return self.stats().sampleVariance()

    def sampleStdev(self) -> Any:
        """Return the sample standard deviation of the records."""
        return self.stats().sampleStdev()

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """Return the exact count. `timeout` and `confidence` are ignored."""
        return self.count()

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """Return the exact sum as an estimate with `confidence`. `timeout` is ignored."""
        return make_exact_estimate(self.sum(), confidence)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """Return the exact mean as an estimate with `confidence`. `timeout` is ignored."""
        return make_exact_estimate(self.mean(), confidence)

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """Return an estimate of the number of distinct records, with relative error about `relativeSD`.

        It uses a k-minimum-values sketch: hashes are uniform, so the k-th smallest indicates their density.
        """
        k = math.ceil(validate_number("relativeSD", relativeSD, 0.000017) ** -2) + 2
        smallest = sorted(set(self._collect_partition_summaries(partial(find_smallest_hashes, k))))[:k]
        return len(smallest) if len(smallest) < k else round((k - 1) * 2**64 / smallest[-1])

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """Return (edges, counts) for `buckets`, a number of equal-width buckets or a list of ascending edges.

        Only the last bucket includes its upper edge. Raises `UsageError` if `buckets` is invalid.
        """
        if isinstance(buckets, (list, tuple)):
            edges = buckets
            if len(edges) < 2 or not all(map(is_present, edges)) or any(a >= b for a, b in pairwise(edges)):
                raise make_driver_error(
                    UsageError, f"buckets must have two or more ascending edges, not {edges!r}."
                )
        else:
            edges = self._compute_even_edges(
                validate_integer("buckets (unless it is a list of edges)", buckets, 1)
            )
        counts = self._collect_partition_summaries(lambda values: [count_buckets(edges, values)])
        return edges, [sum(partition_counts[i] for partition_counts in counts) for i in range(len(edges) - 1)]

    # Adding nodes to the lineage, and running jobs

    @property
    def _node(self) -> Node:
        """The lineage node. After a checkpoint it drops its parents, which frees their blocks."""
        if self.isCheckpointed() and self._lineage_node.parents:
            self._lineage_node = replace(
                self._lineage_node, parents=(), function=None, is_snapshot=True, pinned_snapshot=None
            )
            vars(self).pop("_snapshot", None)
        return self._lineage_node

    @cached_property
    def _snapshot(self) -> Node:
        return snapshot_lineage(self._node)

    def _update_storage(self, **changes: Any) -> Self:
        if not self._node.is_snapshot:
            self._node.pinned_snapshot = self._snapshot
        self._dataset.storage_state = replace(self._dataset.storage_state, **changes)
        return self

    def _set_checkpoint_directory(self, directory: str) -> None:
        self._update_storage(
            checkpoint_directory=self._dataset.storage_state.checkpoint_directory
            or f"{directory}/rdd-{self.id()}"
        )

    def _add_narrow_node(self, function: Function, preserves_partitioning: bool = False) -> Self:
        """Return an RDD whose partition `i` is `function(i, records of partition i)`."""
        parent, dataset = self._node, self._session.create_dataset()
        partitioner = parent.partitioner if preserves_partitioning else None
        node = Node(dataset, parent.num_partitions, (parent,), function, None, partitioner)
        return type(self)(self.context, node)

    def _add_expanding_node(self, function: Function, preserves_partitioning: bool = False) -> Self:
        """Like `_add_narrow_node`, for a `function` whose user code may produce any number of records."""
        call_site = CallSite.capture()
        return self._add_narrow_node(
            lambda index, records: limit_expansion(call_site, partial(function, index), records),
            preserves_partitioning,
        )

    def _add_node(self, parents: Sequence[Node], partitions: int, function: Function, **options: Any) -> Self:
        """Return an RDD of `parents`, which are snapshots: those of other RDDs, or edge nodes."""
        return type(self)(
            self.context,
            Node(self._session.create_dataset(), partitions, tuple(parents), function, **options),
        )

    def _add_edge(self, edge: Edge, fanout: int, function: Function, *sample: Node) -> Node:
        """Return a node that ends a stage.

        For a shuffle, `function(i)` returns the router of partition `i`.
        """
        parents = (self._snapshot, *sample)
        dataset = self._session.create_dataset(is_internal=True)
        return snapshot_lineage(
            Node(dataset, self.getNumPartitions(), parents, function, edge=edge, fanout=fanout)
        )

    def _add_broadcast_edge(self, summary: Callable[[Iterable[Any]], Iterable[Any]]) -> Node:
        """Return an edge that sends `summary(records)` of every partition to every consumer."""
        return self._add_edge("broadcast", 0, lambda _, records: summary(records))

    def _mark_internal(self) -> Self:
        """Mark this RDD as a step of another operator, which the player and `toDebugString` omit."""
        self._dataset.is_internal = True
        return self

    def _validate_operand(self, other: Any) -> Self:
        if not isinstance(other, RDD) or other.context is not self.context:
            actual = "an RDD of another context" if isinstance(other, RDD) else f"a {type(other).__name__}"
            message = f"{CallSite.capture().operator} needs another RDD of the same context, not {actual}."
            raise make_driver_error(UsageError, message, "Create one with sc.parallelize(...).")
        return other  # type: ignore[return-value]

    def _resolve_partition_count(self, numPartitions: int | None, default: int | None = None) -> int:
        """Return the number of output partitions of a shuffle."""
        if numPartitions is not None:
            return validate_partition_count("numPartitions", numPartitions)
        if self.context._conf.contains("spark.default.parallelism"):
            return self.context.defaultParallelism
        return max(1, self.getNumPartitions() if default is None else default)

    def _add_union_node(self, others: Iterable[Self]) -> Self:
        parents = [rdd._snapshot for rdd in (self, *map(self._validate_operand, others))]
        parents = [parent for parent in parents if parent.num_partitions] or parents[:1]
        if (partitioner := parents[0].partitioner) and all(
            parent.partitioner == partitioner for parent in parents
        ):
            return self._add_node(
                parents, parents[0].num_partitions, concatenate_partitions, partitioner=partitioner
            )
        starts = list(accumulate((parent.num_partitions for parent in parents), initial=0))

        def get_parent_partition(index: int) -> list[tuple[int, int]]:
            parent = bisect_right(starts, index) - 1
            return [(parent, index - starts[parent])]

        return self._add_node(
            parents, starts[-1], concatenate_partitions, narrow_dependency=get_parent_partition
        )

    def _shuffle_by_key(
        self, sides: list[Self], partitioner: Partitioner, aggregate: MapSideAggregator, merge: Function
    ) -> Self:
        """Co-locate equal keys. A side that already has `partitioner` gets a narrow dependency."""
        call_site, copartitioned = CallSite.capture(), [side.partitioner == partitioner for side in sides]
        parents: list[Node] = [
            side._snapshot
            if is_copartitioned
            else side._add_edge(
                "repartition",
                partitioner.numPartitions,
                lambda _: shuffle_writer.make_keyed_router(call_site, aggregate, partitioner),
            )
            for side, is_copartitioned in zip(sides, copartitioned, strict=True)
        ]

        def read_shuffle(index: int, *inputs: Iterable[Any]) -> Any:
            return merge(
                *(
                    aggregate(records) if is_copartitioned else records
                    for records, is_copartitioned in zip(inputs, copartitioned, strict=True)
                )
            )

        return self._add_node(parents, partitioner.numPartitions, read_shuffle, partitioner=partitioner)

    def _group_by_key(
        self, others: list[Self], partitioner: Partitioner, merge: Function, allow_long_rows: bool
    ) -> Self:
        aggregate = partial(shuffle_writer.group_pairs, CallSite.capture(), allow_long_rows=allow_long_rows)
        return self._shuffle_by_key(
            [self, *others], partitioner, aggregate, lambda *sides: merge(shuffle_reader.cogroup(*sides))
        )

    def _add_cogroup_node(self, others: list[Self], numPartitions: int | None, merge: Function) -> Self:
        sides = [side for side in (self, *map(self._validate_operand, others)) if side.getNumPartitions()]
        partition_counts = [side.getNumPartitions() for side in sides]
        is_copartitioned = all(
            side.partitioner and side.partitioner == sides[0].partitioner for side in sides
        )
        num_partitions = self._resolve_partition_count(
            numPartitions, sum(partition_counts[:1] if is_copartitioned else partition_counts)
        )
        return self._group_by_key(others, Partitioner(num_partitions), merge, allow_long_rows=True)

    def _partition_by(self, partitioner: Partitioner, kind: Edge) -> Self:
        if self.partitioner == partitioner:
            return self
        call_site = CallSite.capture()
        edge = self._add_edge(
            kind,
            partitioner.numPartitions,
            lambda _: shuffle_writer.make_partitioner_router(call_site, partitioner),
        )
        return self._add_node(
            [edge],
            partitioner.numPartitions,
            lambda _, frames: map(tuple, shuffle_reader.flatten_frames(frames)),
            partitioner=partitioner,
        )

    def _transform_pairs(self, function: Function, preserves_partitioning: bool = True) -> Self:
        call_site = CallSite.capture()
        return self._add_narrow_node(
            lambda _, records: function(extract_pairs(call_site, records)), preserves_partitioning
        )

    def _wrap_as_keys(self) -> Self:
        return self.map(lambda record: (record, None))._mark_internal()

    def _run_job(self, partitions: Sequence[int] | None = None, **options: Any) -> Run:
        partition_indexes = range(self.getNumPartitions()) if partitions is None else partitions
        return self._session.run_job(self._snapshot, partition_indexes, **options)

    def _collect_partition_summaries(self, summary: Function) -> list[Any]:
        return self._add_narrow_node(lambda _, records: summary(records)).collect()

    def _select_extreme(self, select: Function) -> Any:
        candidates = self._collect_partition_summaries(
            lambda records: [select(chain([first], records)) for first in islice(records, 1)]
        )
        return select(_require_records(candidates))

    def _fold_partitions(self, zero: Any, add: Function) -> list[Any]:
        validate_function(add, 2)
        return self._collect_partition_summaries(lambda records: [reduce(add, records, copy.deepcopy(zero))])

    def _count_items(self: Self, items: Function) -> dict[Any, int]:
        counts: dict[Any, int] = defaultdict(int)
        for item, occurrences in self._collect_partition_summaries(
            lambda records: Counter(items(records)).items()
        ):
            counts[item] += occurrences
        return counts

    def _compute_even_edges(self, buckets: int) -> list[Any]:
        def extend_range(bounds: list[Any], value: Any) -> list[Any]:
            return [min([*bounds, value]), max([*bounds, value])] if is_present(value) else bounds

        extremes = [end for bounds in self._fold_partitions([], extend_range) for end in bounds]
        if not extremes:
            raise make_driver_error(
                EmptyError,
                "histogram cannot choose buckets for an empty RDD.",
                "Pass a list of edges as buckets.",
            )
        low, high = min(extremes), max(extremes)
        if low == high or buckets == 1:
            return [low, high]
        if isinstance(low, str) or math.isinf(high - low):
            raise make_driver_error(
                UsageError,
                f"histogram cannot make equal-width buckets from {low!r} to {high!r}.",
                "Pass a list of edges as buckets.",
            )
        bucket_width = (high - low) / buckets
        bucket_width = int(bucket_width) if int(bucket_width) * buckets == high - low else bucket_width
        return [*(low + i * bucket_width for i in range(buckets)), high]


def _validate_sort_arguments(ascending: Any, keyfunc: Function | None) -> None:
    validate_key_function(keyfunc)
    if callable(ascending):
        hint = "To sort by a function of each record, try sortBy(f); by one of each key, keyfunc=f."
        raise make_driver_error(UsageError, "ascending must be True or False, not a function.", hint)


def _require_records(records: list[Any]) -> list[Any]:
    if not records:
        raise make_driver_error(
            EmptyError,
            f"{CallSite.capture().operator} needs at least one record, and this RDD is empty.",
            "Check the preceding filters, test isEmpty(), or use fold(zero, f), which returns zero.",
        )
    return records
