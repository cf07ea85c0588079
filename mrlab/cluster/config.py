"""The configuration of the simulated cluster that a job runs on."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from mrlab.cluster.costs import Costs, Distance
from mrlab.cluster.faults import Fault
from mrlab.errors import UsageError
from mrlab.scheduler.policies import Placement, Slot, Speculation, nearest_first
from mrlab.validation import set_frozen_fields, suggest_name, validate_choice, validate_integer

if TYPE_CHECKING:
    from mrlab.storage.dfs import FileSystem

MAX_NODES = 1000
MAX_SLOTS = 64
MAX_WALL_SLOTS = 16


@dataclass(frozen=True)
class Cluster:
    """`nodes` nodes with `slots` task slots each, in `racks` racks, and the `faults` to inject.

    `docs/cluster.md` describes each parameter. Raises UsageError if one is invalid.

    >>> Cluster(nodes=4, racks=2).get_distance(0, 2)
    'rack'
    """

    nodes: int = 4
    slots: int = 1
    racks: int = 2
    seed: int = 0
    faults: Sequence[Fault] = ()
    speculation: bool | Speculation = True
    cascade: bool = True
    clock: str = "virtual"
    costs: Costs = field(default_factory=Costs)
    executor: Any = "auto"
    storage: str | None = None
    placement: Placement = nearest_first
    dfs: FileSystem | None = None
    tracing: bool = True

    def __post_init__(self) -> None:
        set_frozen_fields(
            self,
            nodes=validate_integer("nodes", self.nodes, 1, MAX_NODES),
            slots=validate_integer("slots", self.slots, 1, MAX_SLOTS),
            racks=validate_integer("racks", self.racks, 1, MAX_NODES),
            seed=validate_integer("seed", self.seed, -(2**64)),
            faults=tuple(self.faults) if isinstance(self.faults, Iterable) else (self.faults,),
            storage=os.fspath(self.storage) if isinstance(self.storage, os.PathLike) else self.storage,
        )
        validate_choice("clock", self.clock, ("virtual", "wall"))
        if not hasattr(self.executor, "submit"):
            validate_choice(
                "executor (unless it is a distributed.Client)", self.executor, ("auto", "inline", "processes")
            )
        if self.clock == "wall" and self.nodes * self.slots > MAX_WALL_SLOTS:
            raise UsageError(
                f"Under the wall clock each slot is a process, so there can be {MAX_WALL_SLOTS} at most, "
                f'not {self.nodes * self.slots}. For a bigger cluster, use clock="virtual".'
            )
        if not isinstance(self.costs, Costs):
            raise UsageError(f"costs must be a Costs, such as Costs(task_startup=10), not {self.costs!r}.")
        if not callable(self.placement) or not (
            callable(self.speculation) or self.speculation in (True, False)
        ):
            raise UsageError("placement must be a function, and speculation True, False or a function.")
        for fault in self.faults:
            if not isinstance(fault, Fault):
                raise UsageError(f"{fault!r} is not a fault. Try faults=[faults.Crash(node=1, at=2.0)].")
            if (getattr(fault, "node", None) or 0) >= self.nodes:
                raise UsageError(
                    f"{fault!r} names no node of this cluster, whose nodes are 0 to {self.nodes - 1}."
                )

    def describe_settings(self) -> dict[str, Any]:
        """Return the settings other than the size, clock and faults, as plain JSON values."""
        policies = {"speculation": self.speculation, "placement": self.placement}
        named = {role: getattr(policy, "__name__", bool(policy)) for role, policy in policies.items()}
        return {"seed": self.seed, "cascade": bool(self.cascade), **named, **asdict(self.costs)}

    def list_slots(self) -> list[Slot]:
        """Return every node's first slot before any node's second, so that tasks spread over the nodes."""
        return [Slot(node, node % self.racks, n) for n in range(self.slots) for node in range(self.nodes)]

    def get_distance(self, node: int, other_node: int) -> Distance:
        return (
            "node"
            if node == other_node
            else "rack"
            if node % self.racks == other_node % self.racks
            else "remote"
        )


def with_option_hints[**P, R](run: Callable[P, R]) -> Callable[P, R]:
    """Make an engine's `run` answer an unknown keyword with a spelling or `Cluster(...)` hint."""
    parameter_names = list(inspect.signature(run).parameters)

    @functools.wraps(run)
    def run_with_hints(*arguments: P.args, **options: P.kwargs) -> R:
        for name in (name for name in options if name not in parameter_names):
            suggestion = suggest_name(name, parameter_names)
            hint = f"Did you mean {suggestion}=?" if suggestion else f"It takes {', '.join(parameter_names)}."
            if name in {setting.name for setting in fields(Cluster)}:
                hint = f"That is a setting of the cluster. Try:  cluster=Cluster({name}=...)"
            raise UsageError(f"{run.__name__}() has no option {name}=.", hint=hint)
        return run(*arguments, **options)

    return run_with_hints


def resolve_cluster(cluster: Cluster | None) -> Cluster:
    if cluster is not None and not isinstance(cluster, Cluster):
        raise UsageError(
            f"cluster must be a Cluster, not {cluster!r}. For Dask, use Cluster(executor=client)."
        )
    return cluster or Cluster()
