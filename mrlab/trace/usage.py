"""Cluster utilisation: useful, wasted and service slot-seconds."""

from dataclasses import dataclass
from itertools import pairwise

from mrlab.trace import event_kinds
from mrlab.trace.events import Trace


@dataclass(frozen=True)
class Usage:
    """Times are slot-seconds: one slot for one second."""

    capacity: float
    useful: float  # in each task's successful attempt
    wasted: float  # in every other attempt
    services: float
    preemptions: int

    @property
    def utilisation(self) -> float:
        """The fraction of `capacity` during which slots were busy, including wasted work."""
        return (self.useful + self.wasted + self.services) / self.capacity if self.capacity else 0.0


def compute_usage(trace: Trace) -> Usage:
    """Return the slot-seconds that the attempts and services in `trace` used."""
    end, successful_attempts = trace.events[-1].time, trace.get_successful_attempts()
    useful = wasted = services = 0.0
    for span in trace.spans():
        if successful_attempts.get(span.start.task or "") == span.start.attempt:
            useful += span.duration
        else:
            wasted += span.duration
    demands, crash_times = (
        trace.select(event_kinds.DEMAND),
        {event.node: event.time for event in trace.select("crash")},
    )
    for service in dict.fromkeys(event.detail["service"] for event in demands):
        changes = [
            (event.time, event.detail["used"]) for event in demands if event.detail["service"] == service
        ]
        changes.append((end, []))
        for (since, used), (until, _) in pairwise(changes):
            services += sum(max(0.0, min(until, crash_times.get(node, until)) - since) for node, _ in used)
    capacity = trace.setup.nodes * trace.setup.slots * end
    return Usage(capacity, useful, wasted, services, len(trace.select("preemption")))
