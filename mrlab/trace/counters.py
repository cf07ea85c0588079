"""A run's counters, under Hadoop's names and with its meanings."""

from collections.abc import Mapping

COUNTER_DESCRIPTIONS = {
    "MAP_INPUT_RECORDS": "Records that were passed to the mapper.",
    "MAP_SKIPPED_RECORDS": "Records that were skipped because the mapper raised on them.",
    "MAP_OUTPUT_RECORDS": "Pairs that the mapper yielded, before any combining.",
    "MAP_OUTPUT_BYTES": "The size of those pairs, estimated from a sample on large runs.",
    "COMBINE_INPUT_RECORDS": "Values passed to the combiner, over all of its runs.",
    "COMBINE_OUTPUT_RECORDS": "Values yielded by the combiner, over all of its runs.",
    "SPILLED_RECORDS": "Pairs written to local disk, counted again by each merge that rewrote them.",
    "MAP_OUTPUT_MATERIALIZED_BYTES": "The size of the maps' final files.",
    "SHUFFLED_MAPS": "Segments that reducers fetched: maps times reducers.",
    "REDUCE_SHUFFLE_BYTES": "Bytes that reducers fetched, from their own node too.",
    "FAILED_SHUFFLE": "Fetches that failed because the map's node had stopped.",
    "MERGED_MAP_OUTPUTS": "Fetched segments that reducers merged.",
    "REDUCE_INPUT_GROUPS": "Calls of the reducer.",
    "REDUCE_INPUT_RECORDS": "Values that were passed to the reducer, read or not.",
    "REDUCE_SKIPPED_GROUPS": "Keys that were skipped because the reducer raised on them.",
    "REDUCE_OUTPUT_RECORDS": "Records that the reducer yielded.",
    "JOIN_LEFT_RECORDS": "Rows of a join's left side.",
    "JOIN_RIGHT_RECORDS": "Rows of its right side.",
    "JOIN_COPIED_RECORDS": "Copies of right rows that were replicated to additional tasks.",
    "JOIN_INDEX_LOOKUPS": "Keys that were looked up in an index on disk.",
    "JOIN_SPILLED_KEYS": "Keys whose right rows exceeded the buffer and spilled to disk.",
    "JOIN_OUTPUT_RECORDS": "Rows that the join produced.",
    "TOTAL_LAUNCHED_MAPS": "Map attempts that started, including retries and speculative attempts.",
    "TOTAL_LAUNCHED_REDUCES": "Reduce attempts that started, including retries and speculative attempts.",
    "NUM_FAILED_MAPS": "Map attempts whose code raised or whose process died.",
    "NUM_FAILED_REDUCES": "Reduce attempts whose code raised or whose process died.",
    "NUM_KILLED_MAPS": "Map attempts that were killed, as by preemption or node loss; not failures.",
    "NUM_KILLED_REDUCES": "Reduce attempts that were killed, as by preemption or node loss; not failures.",
    "DATA_LOCAL_MAPS": "Map attempts that ran on a node holding their input.",
    "RACK_LOCAL_MAPS": "Map attempts that read their input from their own rack.",
    "OTHER_LOCAL_MAPS": "Map attempts that read their input from another rack.",
    "SUPERSTEPS": "Supersteps that the program needed, not counting any that were repeated.",
    "VERTEX_COMPUTATIONS": "Times that a vertex ran.",
    "MESSAGES_SENT": "Messages that vertices sent, before any combining.",
    "MESSAGES_AFTER_COMBINING": "Messages that were left once each worker had combined its own.",
    "MESSAGES_BETWEEN_WORKERS": "Of those, the messages for a vertex on another worker.",
    "BYTES_BETWEEN_WORKERS": "The size of those messages.",
    "EDGE_CUT": "Directed edges whose two ends are on different workers.",
    "GRAPH_BYTES_READ": "Bytes of the graph that workers read, once, at the start.",
    "CHECKPOINT_BYTES": "Bytes written to checkpoints.",
    "LOGGED_BYTES": "Bytes of sent messages that were logged for confined recovery.",
    "REDONE_COMPUTATIONS": "Times that a vertex ran again, in a superstep that it had already run in.",
    "INPUT_RECORDS": "Records that an RDD job read from its sources and checkpoints.",
    "SHUFFLE_RECORDS": "Records, or partial totals, that were written for a shuffle.",
    "SHUFFLE_WRITE_BYTES": "The size of those records on local disks.",
    "SHUFFLE_READ_BYTES": "Bytes of shuffle output that tasks fetched, from their own node too.",
    "PIPELINED_RECORDS": "Records that went from a producer to a consumer through a queue, and not a file.",
    "CACHE_READS": "Times that a task read a cached partition.",
    "BROADCAST_BYTES": "Bytes of broadcast variables that tasks read.",
    "ROWS_SCANNED": "Rows that a query read from its tables. Loading one reads them too.",
    "BYTES_SCANNED": "Bytes read from those tables: only the columns that are used, unless they are text.",
    "OPERATOR_ROWS": "Rows produced by all of a query's operators.",
    "PYTHON_CALLS": "Calls of your own functions from a query.",
    "LINES_SKIPPED": "Lines for which a table's parser returned None.",
    "ROWS_EXCHANGED": "Rows that tasks received by shuffle, broadcast or gather, each copy counted.",
    "BYTES_EXCHANGED": "The size of those rows.",
    "LOCAL_BYTES_WRITTEN": "Bytes written to local disks for the next stage.",
    "DFS_BYTES_WRITTEN": "Bytes that one job stored, with replicas, for the next.",
    "MEMORY_BYTES_HELD": "Bytes buffered in memory for the next stage.",
    "BYTES_LOADED": "The size of the typed tables that an MPP database loaded.",
    "MAPREDUCE_JOBS": "Jobs that the query was compiled into.",
    "QUERY_RESTARTS": "Times that an MPP database aborted and restarted its query or its load.",
    "DISCARDED_EXECUTIONS": "Attempts that were precomputed but never assigned a slot.",
}


class Counters(dict[str, int]):
    """Built-in counters in data-flow order, then user counters. A missing counter reads as 0.

    >>> Counters({"bad lines": 2})["MAP_INPUT_RECORDS"]
    0
    """

    def __init__(self, counts: Mapping[str, int]) -> None:
        standard = [name for name in COUNTER_DESCRIPTIONS if counts.get(name)]
        super().__init__(
            {name: counts[name] for name in [*standard, *sorted(counts.keys() - COUNTER_DESCRIPTIONS.keys())]}
        )

    def __missing__(self, name: str) -> int:
        return 0
