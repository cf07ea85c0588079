"""Lesson 4's exercises."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from random import Random
from typing import Any

from mrlab import datasets
from mrlab.cluster.costs import Costs
from mrlab.course.definitions import Budget, Exercise
from mrlab.course.kinds.base import Function
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.lessons.mapreduce_exercises import WORDS, sum_counts
from mrlab.course.model import Mistake
from mrlab.scheduler.policies import nearest_first


def generate_text_and_block(rng: Random, size: int) -> tuple[str, int, int]:
    text = "".join(f"{' '.join(rng.sample(WORDS.split(), rng.randint(1, 3)))}\n" for _ in range(size))
    start = rng.randrange(len(text))
    return text, start, min(len(text), start + rng.randint(4, 30))


def read_block_lines(block: tuple[str, int, int]) -> list[str]:
    text, start, end = block
    position, owned_lines = 0, []
    for line in text.splitlines():
        owned_lines += [line] if start <= position < end else []
        position += len(line) + 1
    return owned_lines


SAMPLE_TEXT = "tea jam\negg\nfig oat\n"
block_lines = Exercise(
    name="block-lines",
    lesson=4,
    title="Whole lines from a block",
    kind=Function("reader"),
    generate=generate_text_and_block,
    reference=read_block_lines,
    same=lambda expected, actual: expected == list(actual),
    examples=[
        (SAMPLE_TEXT, *block) for block in [(0, 10), (10, 20), (0, 8), (8, 12), (2, 6), (7, 9), (0, 20)]
    ],
    mistakes=[
        Mistake(
            "lines-cut",
            "A block's edges fall in the middle of lines. Skip the piece at the start, and read on "
            "past the end.",
            gives=lambda block: block[0][block[1] : block[2]].splitlines(),
        )
    ],
    hints=[
        "A line begins at position 0, or just after a newline. `text.find('\\n', position)` finds the next.",
        "If `text[start - 1]` is a newline, the line at `start` is yours. Otherwise go on to the next line.",
    ],
)

SINGLE_RACK_BLOCKS, IS_BALANCED = (
    "blocks that one rack would take with it",
    "no node holds over twice its share",
)


def evaluate_placement(placement: Any, setup: dict[str, Any]) -> dict[str, Any]:
    from mrlab.storage.dfs import FileSystem

    fs = FileSystem(**setup, block_size=1, replication=2, placement=placement)
    fs.put("file", bytes(12 * setup["nodes"]))
    blocks = fs.find("file")[0].blocks
    replica_counts = Counter(node for block in blocks for node in block.nodes)
    single_rack_count = sum(len({node % fs.racks for node in block.nodes}) == 1 for block in blocks)
    return {
        SINGLE_RACK_BLOCKS: single_rack_count,
        IS_BALANCED: max(replica_counts.values()) <= 2 * replica_counts.total() / fs.nodes,
    }


def first_candidate(candidates: list[int], holders: list[int], rack_of: Any) -> int:
    return candidates[0]


outlive_a_rack = Exercise(
    name="outlive-a-rack",
    lesson=4,
    title="Two replicas that outlive any rack",
    kind=Function("placement", call=evaluate_placement),
    # Only a few seeds, so that a correct answer cannot fail the balance check at random.
    generate=lambda rng, racks: {"nodes": 3 * racks, "racks": racks, "seed": rng.randrange(5)},
    sizes=(3, 2, 4),
    reference=lambda setup: {SINGLE_RACK_BLOCKS: 0, IS_BALANCED: True},
    starters={"placement": first_candidate},
    forbids=["choose_rack_aware_node", "choose_least_used_rack_node"],
    mistakes=[
        Mistake(
            "one-rack",
            "Both replicas of some blocks stand in one rack. Look at the racks of the `holders`.",
            when=lambda case: case.outcome.result[SINGLE_RACK_BLOCKS] > 0,
        ),
        Mistake(
            "uneven-nodes",
            "A few nodes get most of the blocks. The candidates come in a random order: keep it.",
            when=lambda case: not case.outcome.result[IS_BALANCED],
        ),
    ],
    hints=["Return the first candidate whose rack is not among `map(rack_of, holders)`."],
)


def map_page(line: str) -> Iterator[tuple[str, int]]:
    yield line.split()[6], 1


def store_single_replica(log: dict[str, int]) -> dict[str, Any]:
    from mrlab.storage.dfs import FileSystem

    fs = FileSystem(nodes=12, racks=3, block_size=32_768)
    fs.put("one-replica", datasets.web_log(log["lines"]), replication=1)
    return {"input": "dfs://one-replica", "dfs": fs}


def only_on_the_node(waiting: Any, free: Any) -> Any:
    for task in waiting:
        for slot in free:
            if not task.nodes or slot.node in task.nodes:
                return task, slot
    return None


@cache
def get_best_baseline_duration(lines: int) -> float:
    runs = [
        wait_or_go.run({"lines": lines}, placement=policy) for policy in (nearest_first, only_on_the_node)
    ]
    return float(min(run.duration for run in runs))


wait_or_go: Exercise = Exercise(
    name="wait-or-go",
    lesson=4,
    title="A placement that beats both extremes",
    kind=MapReduce(
        "placement",
        arrange=store_single_replica,
        mapper=map_page,
        reducer=sum_counts,
        combiner=sum_counts,
        splits=None,
        reducers=None,
        combine="auto",
        buffer_records=None,
        nodes=12,
        racks=3,
        costs=Costs(rack_byte=2e-5, network_byte=4e-4),
        speculation=False,
    ),
    generate=lambda rng, size: {"lines": size},
    sizes=(300,),
    reference=lambda log: list(Counter(line.split()[6] for line in datasets.web_log(log["lines"])).items()),
    budgets=[Budget.duration(limit=lambda log: get_best_baseline_duration(log["lines"]) - 0.1, size=6_000)],
    starters={"placement": only_on_the_node},
    graded_on=["budget"],
    seconds=5,
    hints=[
        "Only the network between racks is slow. What does it cost to read from a neighbour?",
        "Try for the node first. Failing that, accept the rack. Failing that, wait.",
    ],
)
