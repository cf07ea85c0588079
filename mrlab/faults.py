"""Ways to break a cluster, under the name that users import them by."""

from mrlab.cluster.faults import Chaos, Crash, Fail, Fault, Preempt, Preemption, Straggler

__all__ = ["Chaos", "Crash", "Fail", "Fault", "Preempt", "Preemption", "Straggler"]
