from mrlab.course import Exercise, MapReduce


from mrlab.course import Recorded

lengths = Recorded('[[["xxx"], [{"tuple": ["xxx", 3]}]], [["xxxxxxxx", "x"], [{"tuple": ["xxxxxxxx", 8]}, {"tuple": ["x", 1]}]], [["xxxxx", "x", "xxxxx"], [{"tuple": ["xxxxx", 5]}, {"tuple": ["x", 1]}, {"tuple": ["xxxxx", 5]}]], [["xxxx", "xxxxxxxx", "xxxxxxx", "xxxx", "xxxxxxxxx"], [{"tuple": ["xxxx", 4]}, {"tuple": ["xxxxxxxx", 8]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxxx", 4]}, {"tuple": ["xxxxxxxxx", 9]}]], [["xx", "xxxxx", "xxxxxxx", "xxx", "xxx", "xxx", "xxxxxx", "xx"], [{"tuple": ["xx", 2]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xx", 2]}]], [["xxxx", "xxxx", "xxxxxxx", "xxx", "xxxxxxxx", "x", "xxx", "xx", "xxxxxx", "xxxxxx", "xxx", "xxxxxx", "xxxxxxxxx"], [{"tuple": ["xxxx", 4]}, {"tuple": ["xxxx", 4]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxxxxx", 8]}, {"tuple": ["x", 1]}, {"tuple": ["xxx", 3]}, {"tuple": ["xx", 2]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xxxxxxxxx", 9]}]], [["xx", "x", "xxxxxxx", "xxxxxx", "xxxxx", "x", "xxx", "xxx", "xxxxxxx", "xxxxxxxx", "xxxxxx", "xxx", "xxxxxxxx", "xxxxxx", "xx", "xxxxx", "xx", "xxxxxxx", "xxxx", "xxxxx", "x", "x", "xxxxxxxxx", "xx", "xxxxxxxx", "xxxxx", "xxxxxxxxx", "xxx", "xxxxx", "x"], [{"tuple": ["xx", 2]}, {"tuple": ["x", 1]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["x", 1]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxxxxxxx", 8]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxxxxx", 8]}, {"tuple": ["xxxxxx", 6]}, {"tuple": ["xx", 2]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["xx", 2]}, {"tuple": ["xxxxxxx", 7]}, {"tuple": ["xxxx", 4]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["x", 1]}, {"tuple": ["x", 1]}, {"tuple": ["xxxxxxxxx", 9]}, {"tuple": ["xx", 2]}, {"tuple": ["xxxxxxxx", 8]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["xxxxxxxxx", 9]}, {"tuple": ["xxx", 3]}, {"tuple": ["xxxxx", 5]}, {"tuple": ["x", 1]}]]]')


exercise = Exercise(
    name="lengths",
    title="Word lengths",
    kind=MapReduce("mapper"),
    reference=lengths,
    generate=lambda rng, size: ["x" * rng.randint(1, 9) for _ in range(size)],
)
