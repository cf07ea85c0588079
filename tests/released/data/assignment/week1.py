from mrlab.course import Exercise, MapReduce


def lengths(words):
    return [(word, len(word)) for word in words]


exercise = Exercise(
    name="lengths",
    title="Word lengths",
    kind=MapReduce("mapper"),
    reference=lengths,
    generate=lambda rng, size: ["x" * rng.randint(1, 9) for _ in range(size)],
)
