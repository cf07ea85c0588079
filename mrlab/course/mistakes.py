"""Mistakes by name: what each one is, and what to try. A lesson or an engine may define more."""

from mrlab.course.model import HASH_ORDER as HASH_ORDER
from mrlab.course.model import SIDE_EFFECT as SIDE_EFFECT
from mrlab.course.model import UNSEEDED_RANDOMNESS as UNSEEDED_RANDOMNESS
from mrlab.course.model import WRONG_RESULT as WRONG_RESULT
from mrlab.course.model import Mistake as Mistake

# Any program

ERROR = Mistake("error", "The code raised an error.")
RETURNS_NOTHING = Mistake("returns-nothing", "Your function returned `None`. Did you leave out `return`?")
CANNOT_BE_SENT = Mistake(
    "cannot-be-sent",
    "Your answer uses something of the notebook's that cannot go to another process, such as an RDD, a "
    "context or an open file. Use the arguments that the check passes in.",
)
ENDLESS_LOOP = Mistake(
    "endless-loop", "The code did not finish. Look for a loop whose condition never changes, or for a wait."
)
OUT_OF_MEMORY = Mistake(
    "out-of-memory", "The code kept asking for more memory. Look for a list that only grows."
)
FORBIDDEN = Mistake("forbidden", "This exercise is about writing that piece yourself.")
ENGINE_BYPASSED = Mistake(
    "engine-bypassed",
    "The result is right, but the engine did not do the work. With more data than one machine holds, "
    "this program would have nowhere to run.",
)

# Shapes

TWO_ARGUMENT_MAPPER = Mistake("two-argument-mapper", "A mapper here takes one argument: the record.")
RETURNED_NOT_YIELDED = Mistake(
    "returned-not-yielded",
    "One call may give no pairs, one or many, so a lone pair cannot be returned. Use `yield key, value`.",
)
MAP_FOR_FLATMAP = Mistake(
    "map-for-flatmap",
    "A whole collection of pairs was given as one record. Give them one by one, as `yield from` does.",
)
THREE_FIELDS = Mistake(
    "three-field-record",
    "A keyed step needs exactly a key and a value. Pack the rest together: `key, (first, second)`.",
)
NOT_A_PAIR = Mistake("not-a-pair", "The shuffle groups values by key, so each record needs both.")
VALUES_READ_TWICE = Mistake(
    "values-read-twice",
    "The values stream past once, so a second reading finds nothing. Work out all you need in one loop, "
    "or keep them with `values = list(values)` if they are sure to fit in memory.",
)
VALUES_NOT_A_LIST = Mistake(
    "values-not-a-list",
    "The values are an iterator, which has no length and no index: they may be more than fit in memory.",
)

# Aggregation

AVERAGE_OF_AVERAGES = Mistake(
    "average-of-averages",
    "A mean of means gives a share of one value as much weight as a share of a thousand. "
    "Carry `(total, count)` through the combiner, and divide only in the reducer.",
)
COUNTED_NOT_ADDED = Mistake(
    "counted-not-added",
    "The values are counted where they must be added. After a combiner, one value can stand for many.",
)
COMBINER_CHANGES_KEY = Mistake(
    "combiner-changes-key", "A combiner runs after pairs are partitioned and sorted, so it must keep its key."
)
COMBINER_CHANGES_TYPE = Mistake(
    "combiner-changes-type",
    "A combiner may be skipped, or fed its own output, so it must give values of the kind that it takes. "
    "Have the mapper yield that kind from the start.",
)
COMBINER_MUST_RUN = Mistake(
    "combiner-must-run",
    "The job leaves some of its work to the combiner, but a cluster is free to skip that. "
    "The mapper and the reducer must be right by themselves.",
)
DEPENDS_ON_GROUPING = Mistake(
    "depends-on-grouping",
    "Combining values in shares gives another answer than taking them all at once. "
    "The operation must be associative and commutative, as `+` and `max` are.",
)
ZERO_NOT_NEUTRAL = Mistake(
    "zero-not-neutral",
    "The starting value of a fold leaves a mark on the result, once for each time that it is used. "
    "Start from a value that changes nothing, or from the first value.",
)

# Order

VALUE_ORDER = Mistake(
    "value-order",
    "A key's values arrive in whatever order the maps' outputs do. If order matters, put a position or a "
    "time into each value and sort by it. If it only breaks ties, break them by a rule.",
)
PARTS_NOT_SORTED = Mistake(
    "parts-not-globally-sorted",
    "Each part is sorted, but the parts one after another are not. For that, each reducer must get a "
    "range of keys, or there must be only one reducer.",
)
NUMBERS_AS_TEXT = Mistake(
    "numbers-as-text", 'Numbers are being compared as text, where "10" comes before "9". Convert them first.'
)
WRONG_PARTITION_KEY = Mistake(
    "wrong-partition-key",
    "Records that belong together went to different reducers. The partitioner must look only at the part "
    "of the key that they share.",
)

# State

SHARED_STATE = Mistake(
    "shared-state",
    "The code remembers something from one call to the next, but each task has its own copy of every "
    "variable and sees only its share of the data. Send what must be shared as pairs.",
)

# Cost

SHUFFLES_EVERYTHING = Mistake(
    "shuffles-everything",
    "The result is right, but too many records cross the network. Filter or combine them on the map side.",
)
HOT_KEY = Mistake(
    "hot-key",
    "The result is right, but one reducer gets far more than its share, and the job waits for it. "
    "Spread that work over more keys or reducers, or combine first.",
)
TOO_SLOW = Mistake("too-slow", "The result is right, but the job takes too long on this cluster.")
OVER_BUDGET = Mistake("over-budget", "The result is right, but it costs more than this exercise allows.")

# An engine's error says, as `error.code`, which of these broke one of its rules.
MISTAKES_BY_ERROR_CODE = {
    mistake.name: mistake
    for mistake in (
        *(TWO_ARGUMENT_MAPPER, RETURNED_NOT_YIELDED, MAP_FOR_FLATMAP, THREE_FIELDS, NOT_A_PAIR),
        *(VALUES_READ_TWICE, VALUES_NOT_A_LIST, COMBINER_CHANGES_KEY, WRONG_PARTITION_KEY, HASH_ORDER),
    )
}
