"""Descriptions of a lineage: plain values for the trace, and text for `toDebugString`."""

import os
from collections.abc import Sequence
from typing import Any, TypeGuard

from mrlab.dataflow.evaluator import Apply
from mrlab.dataflow.inputs import Read
from mrlab.dataflow.lineage import Node, StorageState, get_live_parents, get_visible_inputs
from mrlab.dataflow.stages import StageDefinition

MAX_DETAILED_TASKS = 64
MAX_INDENT_DEPTH = 40


def describe_operators(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    """Return the trace's description of each of `nodes` that is not internal, in the same order."""
    visible = {node.dataset.id: node for node in nodes if not node.dataset.is_internal}
    return [
        {
            "rdd": rdd,
            "operator": node.dataset.call_site.operator,
            "name": node.dataset.name,
            "partitions": node.num_partitions,
            "inputs": [[parent.dataset.id, edge] for parent, edge in get_visible_inputs(node)],
            "cached": node.dataset.storage_state.is_cached,
            "checkpoint": _get_checkpoint_state(node.dataset.storage_state),
            "picks": _describe_narrow_dependency(node),
        }
        for rdd, node in visible.items()
    ]


def describe_stage(
    stage: StageDefinition, name: str, parents: Sequence[str], state: StorageState
) -> dict[str, Any]:
    """Return the trace's description of `stage`, with its `name`, `parents` and storage `state`.

    For a small stage, `computes` lists the partitions that each task computes, as [rdd, partition].
    """
    last_node = stage.node
    while last_node.dataset.is_internal and last_node.parents:
        last_node = last_node.parents[0]
    computes = [
        [[instruction.rdd, instruction.partition] for instruction in program if _is_visible(instruction)]
        for program in stage.programs
    ]
    return {
        "name": name,
        "kind": "region" if stage.subtasks else stage.kind,
        "edge": None if stage.subtasks else stage.node.edge,
        "rdd": last_node.dataset.id,
        "partitions": list(stage.partitions) if stage.kind == "result" else None,
        "operators": list(dict.fromkeys(rdd for partitions in computes for rdd, _ in partitions)),
        "computes": computes if len(computes) <= MAX_DETAILED_TASKS else None,
        "parents": list(parents),
        "loads": sorted(rdd for rdd, kind in stage.parents if kind in ("cache", "checkpoint")),
        "reused": [
            [index, persisted.node, persisted.block.records] for index, persisted in state.blocks.items()
        ],
        "lost": list(state.lost_checksums),
    }


def _is_visible(instruction: Any) -> TypeGuard[Apply | Read]:
    if isinstance(instruction, Apply):
        return not instruction.is_internal
    return isinstance(instruction, Read) and getattr(instruction.split, "is_checkpoint", False)


def format_debug_string(node: Node) -> str:
    """Return a line for `node` and for each ancestor. `+-` marks a stage boundary, and (n) the partitions."""
    lines: list[str] = []
    visited_ids: set[int] = set()
    stack = [(node, "", 0)]
    while stack:
        node, edge, depth = stack.pop()
        indent = "   " * min(depth, MAX_INDENT_DEPTH)
        if edge == "narrow":
            prefix = f"{indent} |  "
        else:
            prefix = f"{indent[:-2]}+-({node.num_partitions}) " if edge else f"({node.num_partitions}) "
        is_visited = node.dataset.id in visited_ids
        annotations = [f"<{edge}>"] * (edge not in ("", "narrow")) + (
            ["(as above)"] if is_visited else _get_annotations(node)
        )
        lines.append(" ".join([prefix + format_label(node), *annotations]))
        visited_ids.add(node.dataset.id)
        for parent, kind in reversed([] if is_visited else get_visible_inputs(node)):
            stack.append((parent, kind, depth + (kind != "narrow")))
    return "\n".join(lines)


def format_label(node: Node) -> str:
    """Return the name, operator, RDD id and call site of `node`, as in `map[3] at job.py:7`."""
    dataset, line = node.dataset, node.dataset.call_site.line
    in_cell = line and "ipykernel" in line[0]
    location = line and (f" at line {line[1]}" if in_cell else f" at {os.path.basename(line[0])}:{line[1]}")
    return f"{dataset.name or ''} {dataset.call_site.operator}[{dataset.id}]{location or ''}".strip()


def _get_annotations(node: Node) -> list[str]:
    state = node.dataset.storage_state
    cache = f"[{state.level}; {len(state.blocks)} of {node.num_partitions} partitions cached]"
    return [cache] * state.is_cached + ["[checkpointed]"] * (state.checkpoint_splits is not None)


def _describe_narrow_dependency(node: Node) -> list[list[list[int]]] | None:
    """Return each partition's parents as [rdd, partition], or None for a one-to-one dependency."""
    if (
        node.narrow_dependency is None
        or not get_live_parents(node)
        or node.num_partitions > MAX_DETAILED_TASKS
    ):
        return None
    return [
        [[parent.dataset.id, i] for parent, i in node.get_parent_partitions(index)]
        for index in range(node.num_partitions)
    ]


def _get_checkpoint_state(state: StorageState) -> str | None:
    return state.checkpoint_directory and ("planned" if state.checkpoint_splits is None else "saved")
