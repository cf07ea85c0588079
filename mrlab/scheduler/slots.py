"""Track which of the cluster's slots are free."""

from mrlab.scheduler.messages import Attempt
from mrlab.scheduler.policies import Slot


class SlotPool:
    """A slot is free unless it runs an attempt, is claimed by a service, or is on an unresponsive node."""

    def __init__(self, slots: list[Slot]) -> None:
        self.all = slots
        self.free = dict.fromkeys(slots)  # an ordered set, with the longest idle slot first
        self.busy: dict[Slot, Attempt] = {}
        self.claims: dict[str, list[Slot]] = {}  # by service name
        self.unresponsive_nodes: set[int] = set()

    def assign_slot(self, attempt: Attempt) -> None:
        del self.free[attempt.slot]
        self.busy[attempt.slot] = attempt

    def release_slot(self, slot: Slot) -> None:
        self.busy.pop(slot, None)
        if slot.node not in self.unresponsive_nodes and not any(slot in c for c in self.claims.values()):
            self.free[slot] = None

    def exclude_node(self, node: int) -> None:
        self.unresponsive_nodes.add(node)
        self.free = {slot: None for slot in self.free if slot.node != node}

    def claim_slots(self, service: str, slots: list[Slot]) -> list[Attempt]:
        """Replace the claim of `service` with `slots`, and return the attempts that run in them."""
        previous_claim, self.claims[service] = self.claims.get(service, []), slots
        for slot in previous_claim:
            if slot not in self.busy:
                self.release_slot(slot)
        for slot in slots:
            self.free.pop(slot, None)
        return [self.busy[slot] for slot in slots if slot in self.busy]
