"""Worked solutions to lesson 4."""

from mrlab import course


def read_block(text, start, end):
    # Searching from `start - 1` keeps a line that begins exactly at `start`.
    position = 0 if start == 0 else text.index("\n", start - 1) + 1
    while position < end:
        line_end = text.index("\n", position)
        yield text[position:line_end]
        position = line_end + 1


print(course.check("block-lines", reader=read_block))


def place_replica(candidates, holders, rack_of):
    used_racks = {rack_of(node) for node in holders}
    return next(node for node in candidates if rack_of(node) not in used_racks)


print(course.check("outlive-a-rack", placement=place_replica))


def place_task(waiting, free):
    choices = [(task, slot) for task in waiting for slot in free]
    node_local = [(task, slot) for task, slot in choices if not task.nodes or slot.node in task.nodes]
    rack_local = [(task, slot) for task, slot in choices if slot.rack in task.racks]
    # Only a cross-rack read is slow enough to justify waiting for a slot.
    return next(iter(node_local + rack_local), None)


print(course.check("wait-or-go", placement=place_task))
