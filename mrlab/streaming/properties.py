"""A job's `-D name=value` options. Each is supported, safely ignored, or rejected."""

import re
from collections.abc import Mapping
from typing import Any

from mrlab.errors import UsageError
from mrlab.streaming.keys import KeyFieldSpec, KeyRules, KeyValueSplitter, parse_spans
from mrlab.validation import suggest_name, validate_choice, validate_integer

REDUCES = "mapreduce.job.reduces"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
SORT_OPTIONS = "mapreduce.partition.keycomparator.options"
PARTITION_OPTIONS = "mapreduce.partition.keypartitioner.options"
PARTITION_FIELDS = "num.key.fields.for.partition"
LIKE_MADOOP = "mrlab.like.madoop"

# Each supported option: its default, and then its deprecated names.
SUPPORTED = {
    "mapreduce.job.name": ("", "mapred.job.name"),
    "mapreduce.job.maps": ("", "mapred.map.tasks"),
    REDUCES: ("1", "mapred.reduce.tasks"),
    "mapreduce.map.maxattempts": ("", "mapred.map.max.attempts"),
    "mapreduce.reduce.maxattempts": ("", "mapred.reduce.max.attempts"),
    "mapreduce.task.io.sort.mb": ("", "io.sort.mb"),
    "mapreduce.task.io.sort.factor": ("10", "io.sort.factor"),
    "mapreduce.task.timeout": ("600000", "mapred.task.timeout"),
    "mapreduce.map.output.key.field.separator": ("\t", "map.output.key.field.separator"),
    "mapreduce.output.textoutputformat.separator": ("\t", "mapred.textoutputformat.separator"),
    COMPARATOR: ("", "mapred.output.key.comparator.class"),
    SORT_OPTIONS: ("", "mapred.text.key.comparator.options"),
    PARTITION_OPTIONS: ("", "mapred.text.key.partitioner.options"),
    PARTITION_FIELDS: ("",),
    "stream.map.output.field.separator": ("\t",),
    "stream.num.map.output.key.fields": ("1",),
    "stream.reduce.input.field.separator": ("\t",),
    "stream.reduce.output.field.separator": ("\t",),
    "stream.num.reduce.output.key.fields": ("1",),
    "stream.non.zero.exit.is.failure": ("true",),
    LIKE_MADOOP: ("false",),
}
NEW_NAMES = {old: name for name, (_, *deprecated) in SUPPORTED.items() for old in deprecated}
# These tune a real cluster, and cannot change a result.
IGNORED = re.compile(
    r"yarn\.|dfs\.(replication|block)|.*(memory\.mb|java\.opts|vcores|queue\.?name|priority|speculative"
    r"|slowstart|jvm|shuffle\.|sort\.spill|map\.output\.compress|compress\.map\.output|framework\.name)"
)
# A name that begins otherwise is the user's own, for a script to read from its environment.
HADOOP_PREFIX = re.compile(
    r"(mapreduce|mapred|stream|map|reduce|io|d?fs|num\.key|textinputformat|hadoop|mrlab)\."
)


def parse_java_class(name: str) -> str | None:
    """
    >>> parse_java_class("org.apache.hadoop.mapred.lib.IdentityReducer"), parse_java_class("reduce.py")
    ('IdentityReducer', None)
    """
    short_names = r"KeyFieldBased\w+|Identity(?:Mapper|Reducer)|Text\w+Format"
    found = re.fullmatch(rf"(?:org\.apache\.hadoop\.[a-z.]+)([A-Z]\w+)|({short_names})", name)
    return found and (found[1] or found[2])


class Properties:
    def __init__(self, supplied: Mapping[str, Any]) -> None:
        self.values = {
            NEW_NAMES.get(name, name): str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in supplied.items()
        }
        for name in self.values:
            if name not in SUPPORTED and HADOOP_PREFIX.match(name) and not IGNORED.match(name):
                suggestion = suggest_name(name, [*SUPPORTED, *NEW_NAMES], min_similarity=0.85)
                advice = (
                    f"Did you mean {suggestion}?"
                    if suggestion
                    else "Leave it out, if the job can do without."
                )
                raise UsageError(
                    f"-D {name} is not supported here, and ignoring it could change the result.", hint=advice
                )

    def get_text(self, name: str) -> str:
        return self.values.get(name, SUPPORTED[name][0])

    def get_integer(self, name: str, minimum: int) -> int | None:
        text = self.get_text(name).strip()
        if not text and name not in self.values:
            return None
        return validate_integer(name, int(text) if text.isdecimal() else text, minimum)

    def get_boolean(self, name: str) -> bool:
        validate_choice(name, self.get_text(name).lower(), ("true", "false"))
        return self.get_text(name).lower() == "true"

    def get_separator(self, name: str) -> str:
        separator = self.get_text(name).replace("\\t", "\t")  # a shell passes \t on as two characters
        if not separator or "\n" in separator or "\r" in separator:
            raise UsageError(f"{name} must be one or more characters within a line, not {separator!r}.")
        return separator

    def make_splitter(self, side: str) -> KeyValueSplitter:
        """Return the splitter for the lines that the "map" or the "reduce" `side` prints."""
        fields = self.get_integer(f"stream.num.{side}.output.key.fields", 1) or 1
        return KeyValueSplitter(self.get_separator(f"stream.{side}.output.field.separator"), fields)

    def make_key_rules(self, partitions_by_fields: bool) -> KeyRules:
        comparator = self.get_text(COMPARATOR)
        if comparator and parse_java_class(comparator) != "KeyFieldBasedComparator":
            raise UsageError(
                f"The comparator {comparator} is not available here. Try KeyFieldBasedComparator."
            )
        sort_by = parse_spans(self.get_text(SORT_OPTIONS), SORT_OPTIONS)
        partition_by = parse_spans(self.get_text(PARTITION_OPTIONS), PARTITION_OPTIONS)
        if fields := self.get_integer(PARTITION_FIELDS, 0):
            partition_by = (KeyFieldSpec(last=fields),)
        # As in Hadoop, each set of options counts only together with its class.
        whole_key = (KeyFieldSpec(),)
        return KeyRules(
            self.get_separator("mapreduce.map.output.key.field.separator"),
            sort_by if comparator else (),
            (partition_by or whole_key) if partitions_by_fields else (),
        )

    def find_ineffective_options(self, partitions_by_fields: bool) -> list[str]:
        """Return a warning for each option that has no effect, in Hadoop too, without its class."""
        notes = []
        if self.get_text(SORT_OPTIONS) and not self.get_text(COMPARATOR):
            notes.append(f"{SORT_OPTIONS} has no effect without -D {COMPARATOR}=KeyFieldBasedComparator.")
        if (self.get_text(PARTITION_OPTIONS) or self.get_text(PARTITION_FIELDS)) and not partitions_by_fields:
            notes.append("Partitioner options have no effect without -partitioner KeyFieldBasedPartitioner.")
        return notes

    def to_environment(self) -> dict[str, str]:
        """Return every option as an environment variable, under its current and deprecated names."""
        deprecated = {old: self.values[name] for old, name in NEW_NAMES.items() if name in self.values}
        return {
            re.sub(r"[^A-Za-z0-9]", "_", name): value for name, value in (self.values | deprecated).items()
        }
