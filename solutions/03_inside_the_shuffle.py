"""Worked solutions to lesson 3."""

from mrlab import course


def score_mapper(line):
    score, player = line.split()
    yield int(score), player


def by_score(score, reducers):
    return score * reducers // 1000


print(course.check("total-order", mapper=score_mapper, partitioner=by_score))


def mean_mapper(reading):
    station, degrees = reading
    yield station, (degrees, 1)  # Same type as the combiner's output, because the combiner is optional.


def add_partial_sums(partial_sums):
    total = count = 0
    for partial_total, partial_count in partial_sums:
        total, count = total + partial_total, count + partial_count
    return total, count


def mean_combiner(station, partial_sums):
    yield station, add_partial_sums(partial_sums)


def mean_reducer(station, partial_sums):
    total, count = add_partial_sums(partial_sums)
    yield station, total / count


print(course.check("mean", mapper=mean_mapper, combiner=mean_combiner, reducer=mean_reducer))


def visitor_mapper(line):
    fields = line.split()
    yield fields[6], {fields[0]}


def visitor_combiner(page, groups):
    yield page, set().union(*groups)


def visitor_reducer(page, groups):
    yield page, len(set().union(*groups))


print(
    course.check(
        "distinct-visitors", mapper=visitor_mapper, combiner=visitor_combiner, reducer=visitor_reducer
    )
)
