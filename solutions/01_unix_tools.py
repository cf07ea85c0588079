"""Worked solutions to lesson 1."""

from mrlab import course

print(course.check("missing-pages", pipeline="awk '$9 == 404 {print $7}' | sort | uniq -c | sort -rn"))


def add_neighbours(lines):
    current, total = None, 0
    for line in lines:
        page, size = line.split("\t")
        if page != current and current is not None:
            yield f"{current}\t{total}"
            total = 0
        current, total = page, total + int(size)
    if current is not None:  # No key change follows the last page.
        yield f"{current}\t{total}"


print(course.check("add-neighbours", function=add_neighbours))


def new_visitors(yesterday, today):
    old, previous = next(yesterday, None), None
    for name in today:
        while old is not None and old < name:
            old = next(yesterday, None)
        if name != old and name != previous:
            yield name
        previous = name


print(course.check("new-visitors", function=new_visitors))
