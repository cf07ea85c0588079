"""Worked solutions to lesson 5."""

from statistics import median

import mrlab
from mrlab import course


def assign_group(user):
    yield user, "AB"[mrlab.stable_hash(user) % 2]


print(course.check("two-groups", mapper=assign_group))


def my_speculation(running, finished):
    oldest = max(running, key=lambda attempt: attempt.elapsed)
    return oldest if oldest.elapsed > 1.5 * median(finished) else None


print(course.check("backup-rule", speculation=my_speculation))


def send_bill_once(order):
    # Idempotent: a second attempt writes the same bytes to the same file.
    (mrlab.task().side_data / f"{order}.txt").write_text(f"{order}\n")
    yield order


print(course.check("bill-once", mapper=send_bill_once))
