"""Stop an attempt at the fraction of its input where an injected fault interrupts it.

The attempt processes the records before that point, so the trace shows the work that the fault discards.
"""

from collections.abc import Callable
from dataclasses import dataclass


class TaskInterrupted(BaseException):
    """Ends the attempt. It is not an Exception, so that `except Exception` in user code cannot catch it."""


@dataclass(frozen=True, slots=True)
class Interruption:
    """The point at which a fault interrupts an attempt. `stop_fraction` is None if no fault does."""

    stop_fraction: float | None = None

    @property
    def is_scheduled(self) -> bool:
        return self.stop_fraction is not None

    def limit_count(self, item_count: int) -> int:
        """Return how many of `item_count` input items precede the interruption.

        >>> Interruption(0.25).limit_count(10), Interruption().limit_count(10)
        (2, 10)
        """
        return item_count if self.stop_fraction is None else int(item_count * self.stop_fraction)

    def raise_if_scheduled(self) -> None:
        if self.stop_fraction is not None:
            raise TaskInterrupted


def _round_down(count: float) -> int:
    return int(count + 1e-9)  # The tolerance absorbs floating-point error in an integral count.


class InputProgress:
    """Locates the interruption in an input that is read in batches, and whose record count is unknown.

    >>> progress = InputProgress(Interruption(0.75))
    >>> progress.advance_batch(100, end_fraction=0.5), progress.advance_batch(100, end_fraction=1.0)
    (None, 50)
    >>> progress.processed_fraction
    0.75
    """

    def __init__(self, interruption: Interruption, rounding: Callable[[float], int] = _round_down) -> None:
        self._stop_fraction, self._rounding = interruption.stop_fraction, rounding
        self.read_fraction = 0.0  # at the end of the last batch

    @property
    def processed_fraction(self) -> float:
        return min(self.read_fraction, 1.0 if self._stop_fraction is None else self._stop_fraction)

    def advance_batch(self, record_count: int, end_fraction: float) -> int | None:
        """Move past a batch. Return how many of its records precede the interruption, if it contains that."""
        start_fraction, self.read_fraction = self.read_fraction, end_fraction
        if self._stop_fraction is None or end_fraction < self._stop_fraction:
            return None
        batch_fraction = end_fraction - start_fraction or 1
        return self._rounding(record_count * (self._stop_fraction - start_fraction) / batch_fraction)
