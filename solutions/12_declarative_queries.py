"""Worked solutions to lesson 12."""

from mrlab import course

# NOT IN would give no rows at all, because some trips have NULL for a rider.
query = "SELECT id, name FROM riders WHERE NOT EXISTS (SELECT * FROM trips WHERE rider = id)"
print(course.check("stay-at-homes", query=query))

query = "SELECT id, count(fare) FROM riders LEFT JOIN trips ON rider = id AND fare >= 10 GROUP BY id"
print(course.check("dear-trips", query=query))

query = """
    SELECT CASE WHEN fare < 5 THEN 'short' WHEN fare < 10 THEN 'middle' ELSE 'long' END, sum(fare)
    FROM trips
    GROUP BY 1
"""
print(course.check("no-callbacks", query=query))


def parse(line):
    if line.startswith("#"):
        return None
    fields = dict(field.split("=") for field in line.split())
    return fields["gate"], None if fields["fare"] == "?" else int(fields["fare"])


print(course.check("read-the-gates", parse=parse))
