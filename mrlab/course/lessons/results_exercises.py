"""Lesson 13's exercises."""

from collections.abc import Callable
from math import log
from random import Random
from typing import Any

from mrlab.course.comparing import close
from mrlab.course.definitions import Exercise
from mrlab.course.kinds.base import Function
from mrlab.course.kinds.copying import Message, is_copying_collector
from mrlab.course.model import Mistake
from mrlab.dataflow import growth_exponent


def generate_messages(rng: Random, size: int) -> list[Message]:
    return [(rng.randint(0, 2), rng.sample(range(100), rng.randint(1, 3))) for _ in range(size)]


def group_by_phase(stream: list[Message]) -> dict[int, list[int]]:
    return {
        phase: [r for message_phase, results in stream if message_phase == phase for r in results]
        for phase, _ in stream
    }


def evaluate_collector(collect: Callable[..., Any], stream: list[Message]) -> dict[str, Any]:
    bins = {phase: list(results) for phase, results in collect(iter(stream)).items()}
    return {"bins": bins, "copying": "quadratic" if is_copying_collector(collect) else "linear"}


def collect_as_given(messages: Any) -> Any:
    bins: dict[int, list[int]] = {}
    for phase, results in messages:
        bins[phase] = bins.get(phase, []) + results
    return bins


linear_bins = Exercise(
    name="linear-bins",
    lesson=13,
    title="Bins without copying",
    kind=Function("function", call=evaluate_collector),
    generate=generate_messages,
    reference=lambda stream: {"bins": group_by_phase(stream), "copying": "linear"},
    sizes=(2, 6, 15),
    starters={"function": collect_as_given},
    graded_on=("result",),
    mistakes=[
        Mistake(
            "quadratic-copying",
            "The bins are right, but each message still makes a new copy of its whole bin.",
            gives=lambda stream: {"bins": group_by_phase(stream), "copying": "quadratic"},
        ),
        Mistake(
            "one-message-per-phase",
            "A later message replaces an earlier one. Nothing promises that a phase comes in one piece.",
            gives=lambda stream: {"bins": dict(stream), "copying": "linear"},
        ),
        Mistake(
            "pieces-not-joined",
            "A bin holds whole messages, and should hold their results. `append` adds one item, "
            "and `extend` adds each.",
            when=lambda case: any(
                isinstance(results[0], list) for results in case.outcome.result["bins"].values()
            ),
        ),
    ],
    hints=["`old + new` builds a third list. Which operations add to a list where it is?"],
)


def split_into_batches(data: dict[str, Any], keeps_partial_batch: bool = True) -> dict[int, list[list[int]]]:
    size, bins = data["size"], group_by_phase(data["messages"])
    all_batches = {
        phase: [results[i : i + size] for i in range(0, len(results), size)]
        for phase, results in bins.items()
    }
    retained = {
        phase: [batch for batch in batches if keeps_partial_batch or len(batch) == size]
        for phase, batches in all_batches.items()
    }
    return {phase: batches for phase, batches in retained.items() if batches}


def collect_batches(rebatch: Callable[..., Any], data: dict[str, Any]) -> dict[int, list[list[int]]]:
    batches: dict[int, list[list[int]]] = {}
    for phase, results in rebatch(iter(data["messages"]), data["size"]):
        batches.setdefault(phase, []).append(list(results))
    return batches


rebatch = Exercise(
    name="rebatch",
    lesson=13,
    title="The old batches, from the new server",
    kind=Function("function", call=collect_batches),
    generate=lambda rng, size: {"messages": generate_messages(rng, size), "size": rng.randint(2, 4)},
    reference=split_into_batches,
    examples=[{"messages": [(0, [1]), (1, [7]), (0, [2, 3, 4, 5, 6])], "size": 2}],
    mistakes=[
        Mistake(
            "last-batch-dropped",
            "Results that do not fill a batch are never sent. Send what is left when the stream ends.",
            gives=lambda data: split_into_batches(data, keeps_partial_batch=False),
        ),
        Mistake(
            "short-batch-too-soon",
            "A short message is sent before its phase has ended. Keep what is left of one message, "
            "and fill it up from the next.",
            when=lambda case: any(
                len(batch) < case.data["size"]
                for batches in case.outcome.result.values()
                for batch in batches[:-1]
            ),
        ),
    ],
    hints=["Keep a waiting list for each phase.", "One message may fill several batches."],
)


def generate_measurements(rng: Random, size: int) -> tuple[list[int], list[float]]:
    power, factor = rng.choice([1, 1.5, 2, 3]), rng.uniform(2, 9)
    sizes = [100 * 3**step for step in range(size)]
    return sizes, [factor * n**power for n in sizes]


exponent = Exercise(
    name="growth-exponent",
    lesson=13,
    title="Reading off an exponent",
    kind=Function("function"),
    generate=generate_measurements,
    reference=lambda data: growth_exponent(*data),
    sizes=(2, 3, 5),
    same=lambda expected, actual: close(expected, actual) or abs(expected - actual) < 0.01,
    mistakes=[
        Mistake(
            "constant-factor",
            "`log(cost) / log(size)` counts the constant factor as growth. Compare two sizes, and it "
            "cancels.",
            when=lambda case: any(
                close(log(cost) / log(size), case.outcome.result)
                for size, cost in zip(*case.data, strict=True)
            ),
        )
    ],
    forbids=["growth_exponent"],
    hints=["If the size grows r-fold, the cost grows r**k-fold. Take logarithms to get at k."],
)
