"""Worked solutions to lesson 14."""

from itertools import combinations
from operator import add

from mrlab import course, dataflow, mapreduce, serving

CELEBRITY = 8


def read_event(line):
    match line.lower().split():
        case [time, "add" | "drop" as action, actor, target, "200"] if actor != target:
            yield (min(actor, target), max(actor, target)), (int(time), action)


def still_friends(pair, events):
    if max(events)[1] == "add":
        yield pair


print(course.check("clean-logs", mapper=read_event, reducer=still_friends))

celebrities = """
    SELECT person, count(*)
    FROM (SELECT one AS person FROM friendships UNION ALL SELECT other FROM friendships)
    GROUP BY person
    HAVING count(*) > 8
"""
print(course.check("celebrities", query=celebrities))


def count_mutual_friends(friendships):
    """Count mutual friends in `friendships`, filtering out celebrities before generating any pairs."""
    friend_lists = friendships.flatMap(lambda pair: [pair, pair[::-1]]).groupByKey().values()
    non_celebrities = friend_lists.filter(lambda friend_list: len(friend_list) <= CELEBRITY)
    pairs = non_celebrities.flatMap(lambda friend_list: combinations(sorted(friend_list), 2))
    return pairs.map(lambda pair: (pair, 1)).reduceByKey(add)


def mutual_friends(sc, friendships):
    return count_mutual_friends(friendships).subtractByKey(friendships.map(lambda pair: (pair, None)))


print(course.check("mutual-friends", program=mutual_friends))


def release(store, folder, site_is_well):
    try:
        store.publish(folder, monitor=serving.Monitor())
    except serving.ReleaseHeld:
        return  # The version was never served, so there is nothing to roll back.
    if not site_is_well():
        store.rollback()


print(course.check("safe-release", release=release))


def reduce_latest_action(pair, events):
    yield " ".join(pair), max(events)[1]


def offer(record):
    (one, other), count = record
    yield one, (other, count)
    yield other, (one, count)


def top_three(person, offers):
    yield person, sorted(offers, key=lambda offer: (-offer[1], offer[0]))[:3]


def launch(logs, folder, cluster):
    mapreduce.run(
        logs, read_event, reduce_latest_action, output="dfs://pairs", overwrite=True, cluster=cluster
    )
    sc = dataflow.Context("local[2]", cluster=cluster)
    latest_actions = sc.textFile("dfs://pairs").map(str.split).map(lambda row: ((row[0], row[1]), row[2]))
    friendships = latest_actions.filter(lambda pair: pair[1] == "add").keys()
    candidates = count_mutual_friends(friendships).subtractByKey(
        latest_actions
    )  # Excludes current and former friends.
    serving.build_table(candidates.collect(), offer, top_three, output=folder, cluster=cluster)


print(course.check("capstone", program=launch))
