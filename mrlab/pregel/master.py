"""The master: at each barrier it aggregates the workers' outputs and decides whether the job halts."""

import reprlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from mrlab.cluster.plan import PlannerContext
from mrlab.errors import JobFailed, ShapeError
from mrlab.pregel.aggregators import Aggregators, StepInfo, Sticky
from mrlab.pregel.job_code import PregelCode
from mrlab.pregel.tasks import MAX_SAMPLE_IDS, SerializedStepInfo, WorkerOutput
from mrlab.runtime.process_state import seed_global_generators
from mrlab.runtime.task_failure import TaskFailure
from mrlab.seeded_random import draw_seeded_random
from mrlab.serialization.closure_serializer import deserialize_closure
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds
from mrlab.trace.reasons import HaltReason

MAX_STALLED_SUPERSTEPS = 500  # for a job without max_supersteps


class MasterStep:
    """The argument of the `master=` function, which is called before each superstep."""

    def __init__(
        self, superstep: int, counters: Counter[str], step_info: StepInfo, aggregators: Aggregators
    ) -> None:
        self.superstep, self.num_vertices = superstep, step_info.vertices
        self.active, self.messages = counters["active"], counters["combined"]  # in the previous superstep
        self._step_info, self._aggregators = step_info, aggregators

    def aggregated(self, name: str, default: Any = None) -> Any:
        """Return the value of aggregator `name`, or `default`. Raises `UsageError` for an unknown name."""
        self._aggregators.check_name(name)
        return self._step_info.aggregated.get(name, default)

    def set(self, name: str, value: Any) -> None:
        """Set aggregator `name` to `value` for the next superstep. Raises `UsageError` if it is unknown."""
        self._aggregators.check_name(name)
        self._step_info.aggregated[name] = value

    def halt(self) -> None:
        """End the job, even if vertices are active or messages are pending."""
        self._step_info.halted = True


@dataclass
class Barrier:
    """The job's state before one superstep."""

    counters: Counter[str]
    halt_reason: HaltReason | None  # set if that superstep will not run


class Master:
    code: PregelCode

    def __init__(
        self, job: PlannerContext, serialized_code: Extent, seed: int, max_supersteps: int | None
    ) -> None:
        self.job, self.serialized_code = job, serialized_code
        self.seed, self.max_supersteps = seed, max_supersteps
        self.code, self.serializer = deserialize_closure(serialized_code.read_bytes())
        self.barriers: dict[int, Barrier] = {}
        self.serialized_infos: dict[int, SerializedStepInfo] = {}
        self.sample_ids: list[Any] = []  # some vertices that were active at the last barrier
        self.seen_checksums: set[tuple[int, ...]] = set()
        self.stalled_superstep_count = 0  # consecutive supersteps without progress towards halting

    def complete_barrier(
        self, superstep: int, stage: str, outputs: list[WorkerOutput], checksums: tuple[int, ...]
    ) -> None:
        """Process the `outputs` of the `stage` that precedes `superstep`. Recovery can repeat this call.

        `checksums` identifies the outputs, so that a job that cycles through the same states is detected.
        """
        previous_barrier, counters = self.barriers.get(superstep), Counter[str]()
        for output in outputs:
            counters.update(output.counters)
        self._run_master_step(superstep, outputs, counters)
        if superstep:
            aggregated = self.job.serializer.loads(self.serialized_infos[superstep].step_info).aggregated
            data = {"aggregated": list(aggregated.items())} if aggregated else None
            self.job.record_event(
                event_kinds.SUPERSTEP,
                stage,
                data,
                superstep=superstep - 1,
                vertices=counters["vertices"],
                active=counters["active"],
                changed=counters["changed"],
                awake=counters["awake"],
                sent=counters["sent"],
                combined=counters["combined"],
                crossing=counters["crossing"],
                crossing_bytes=counters["crossing_bytes"],
                requests=counters["requests"],
                again=bool(previous_barrier),
            )
        if superstep and not previous_barrier:
            self.stalled_superstep_count = (
                self.stalled_superstep_count + 1
                if counters["awake"] or checksums in self.seen_checksums
                else 0
            )
            self.seen_checksums.add(checksums)
            active_outputs = [output for output in outputs if output.counters["awake"]] or outputs
            self.sample_ids = [
                vertex_id
                for output in active_outputs
                for vertex_id in self.job.serializer.loads(output.sample_ids)
            ][:MAX_SAMPLE_IDS]

    def check_progress(self, superstep: int) -> None:
        """Raise `JobFailed` if the job appears not to terminate at `superstep`.

        A message crosses any graph in as many supersteps as it has vertices, so allow twice that.
        """
        counters = self.barriers[superstep].counters
        if (
            self.stalled_superstep_count < MAX_STALLED_SUPERSTEPS
            and superstep < MAX_STALLED_SUPERSTEPS + 2 * self.barriers[0].counters["vertices"]
        ):
            return
        names, count = ", ".join(map(reprlib.repr, self.sample_ids)), counters["awake"] or counters["active"]
        names += f" and {count - len(self.sample_ids):,} more" * (count > len(self.sample_ids))
        if counters["awake"]:
            reason = "They have not called vertex.vote_to_halt(), and a vertex runs until it does."
        else:
            reason = "They vote to halt, but messages reactivate them. Send only when a value changes."
        raise JobFailed(
            f"The program does not halt. After {superstep:,} supersteps these vertices are still active: "
            f"{names}.",
            hint=f"{reason}\nTo allow more supersteps, pass max_supersteps=.",
            cause="NeverHalts",
        )

    def _run_master_step(self, superstep: int, outputs: list[WorkerOutput], counters: Counter[str]) -> None:
        if self.code["master"]:  # Discard closure state, which a rollback could not restore.
            self.code, self.serializer = deserialize_closure(self.serialized_code.read_bytes())
        is_converged = bool(superstep) and not (
            counters["awake"] or counters["combined"] or counters["requests"]
        )
        previous_info = (
            self.serializer.loads(self.serialized_infos[superstep - 1].step_info)
            if superstep
            else StepInfo(0)
        )
        aggregators = Aggregators(self.code["aggregators"], {}, self.serializer)
        aggregators.totals = {
            name: value
            for name, value in previous_info.aggregated.items()
            if isinstance(aggregators.functions[name], Sticky)
        }
        step_info = StepInfo(counters["vertices"], aggregators.totals, previous_info.halted)
        try:
            with seed_global_generators(int(draw_seeded_random(self.seed, "master", superstep) * 2**32)):
                for output in outputs if superstep else ():
                    for name, value in self.serializer.loads(output.aggregates).items():
                        aggregators.add_value(name, value)
                if self.code["master"] and not is_converged:
                    result = self.code["master"](MasterStep(superstep, counters, step_info, aggregators))
                    # `lambda step: condition and step.halt()` returns the false condition.
                    if result is not None and not (isinstance(result, int | np.bool_) and not result):
                        raise ShapeError(
                            f"The master returned {reprlib.repr(result)}, but its return value is not used.",
                            hint="Call step.halt() to end the job, or step.set(name, value) to broadcast a "
                            "value.",
                        )
            self.serialized_infos.setdefault(
                superstep, SerializedStepInfo()
            ).step_info = self.serializer.dumps(step_info)
        except Exception as error:
            failure = TaskFailure.from_exception(error, f"the master's step before superstep {superstep}")
            raise failure.to_error() from None
        at_limit = superstep == self.max_supersteps
        halt_reason = None
        if is_converged:
            halt_reason = HaltReason.ALL_HALTED
        elif step_info.halted:
            halt_reason = HaltReason.MASTER
        elif at_limit:
            halt_reason = HaltReason.MAX_SUPERSTEPS
        self.barriers[superstep] = Barrier(counters, halt_reason)
