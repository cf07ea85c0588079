"""Production services: always-on work that outranks every job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mrlab.errors import UsageError
from mrlab.scheduler.policies import Slot
from mrlab.seeded_random import draw_seeded_random
from mrlab.validation import set_frozen_fields, validate_integer, validate_number


@dataclass(frozen=True)
class Service:
    """Reserves enough slots for its peak, and seldom uses them all.

    `demand` lists how many it uses in each `period` of seconds, and then repeats. Without one, demand is
    drawn from the cluster's seed: low in most periods, and now and then at the peak.
    """

    name: str
    reserved: int
    demand: Sequence[int] | None = None
    period: float = 60.0

    def __post_init__(self) -> None:
        set_frozen_fields(
            self,
            reserved=validate_integer("reserved", self.reserved, 1),
            period=validate_number("period", self.period, 0.01),
        )
        if self.demand is not None:
            set_frozen_fields(
                self, demand=tuple(validate_integer("demand", used, 0, self.reserved) for used in self.demand)
            )
            if not self.demand:
                raise UsageError("demand needs a number of slots for at least one period.")

    def get_demand(self, period: int, seed: int) -> int:
        if self.demand:
            return self.demand[period % len(self.demand)]
        return round(self.reserved * draw_seeded_random(seed, "demand", self.name, period) ** 2)


def reserve_slots(services: Sequence[Service], slots: list[Slot]) -> Iterator[tuple[Service, list[Slot]]]:
    """Yield each service with its reserved slots, taken from the end of `slots`."""
    reserved = sum(service.reserved for service in services)
    if reserved >= len(slots):
        raise UsageError(
            f"The services reserve {reserved} of the {len(slots)} slots. Leave jobs at least one."
        )
    unreserved = list(slots)
    for service in services:
        yield service, [unreserved.pop() for _ in range(service.reserved)]


def get_claimed_slots(reserved: list[Slot], used: int, overcommit: float) -> list[Slot]:
    """Return the slots that jobs cannot use. They may borrow the fraction `overcommit` while it is idle.

    >>> [len(get_claimed_slots(list(range(8)), used=2, overcommit=fraction)) for fraction in (0, 0.5, 1)]
    [8, 4, 2]
    """
    return reserved[: max(used, len(reserved) - round(overcommit * len(reserved)))]
