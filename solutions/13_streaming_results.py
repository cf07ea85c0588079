"""Worked solutions to lesson 13."""

from collections import defaultdict
from math import log

from mrlab import course


def collect(messages):
    bins = defaultdict(list)
    for phase, results in messages:
        bins[phase].extend(results)
    return bins


print(course.check("linear-bins", function=collect))


def exponent(sizes, costs):
    return log(costs[-1] / costs[0]) / log(sizes[-1] / sizes[0])


print(course.check("growth-exponent", function=exponent))


def rebatch(messages, size):
    buffers = defaultdict(list)
    for phase, results in messages:
        for result in results:
            buffers[phase].append(result)
            if len(buffers[phase]) == size:
                yield phase, buffers.pop(phase)
    yield from buffers.items()


print(course.check("rebatch", function=rebatch))
