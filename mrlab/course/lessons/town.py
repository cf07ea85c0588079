"""The capstone's social network: a log generator and plain-Python reference implementations.

Each `flaws` parameter names deliberate bugs to apply, so that feedback can match a wrong answer to its cause.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations, permutations
from random import Random

CELEBRITY = 8  # A member with more friends than this is a celebrity.
STAR = "zia"
NAMES = ["ann", "bo", "cy", "di", "ed", "flo", "gus", "hal", "ida", "jo", "kit", "lu", "mo", "ned", "oz"]
type Pair = tuple[str, str]


def logs(rng: Random, size: int) -> list[str]:
    """Return the concatenated logs of two servers for about `size` members, drawn from `rng`.

    Members befriend those with nearby indexes, and nearly all befriend `STAR`.
    """
    people = [NAMES[n % len(NAMES)] + str(n // len(NAMES) or "") for n in range(size + 2)]
    pairs = [(one, other) for n, one in enumerate(people) for other in people[n + 1 : n + 5]]
    pairs = [pair for pair in pairs if rng.random() < 0.55] + [
        (person, STAR) for person in people if rng.random() < 0.9
    ]
    action_sequences = [["add"]] * 14 + [["add", "drop"]] * 2 + [["add", "drop", "add"]]
    events = [
        (rng.random() + n / 3, action, pair)
        for pair in pairs
        for n, action in enumerate(rng.choice(action_sequences))
    ]
    server_logs: list[list[str]] = [["# web-1 started"], ["# web-2 started"]]
    for number, (_, action, pair) in enumerate(sorted(events)):
        time, log = 7 * number + 3, rng.choice(server_logs)
        actor, target = (name.title() if rng.random() < 0.1 else name for name in rng.sample(pair, 2))
        line = f"{time} {action} {actor} {target} 200"
        request_without_status = (
            f"{time + 1} {rng.choice(['add', 'drop'])} {' '.join(rng.choice([pair, rng.sample(people, 2)]))}"
        )
        noise_lines = [
            line,
            f"{request_without_status} 500",
            request_without_status,
            f"{time + 1} add {actor} {actor.lower()} 200",
            "",
        ]
        log += [line, f"{time + 2} view {actor} /{rng.choice(['home', 'photos'])} 200"]
        log += [rng.choice(noise_lines)] * (rng.random() < 0.3)
    return [*server_logs[0], *server_logs[1]]


def last_words(lines: list[str], flaws: Collection[str] = ()) -> dict[Pair, str]:
    """Return the latest action, "add" or "drop", of each pair of members in the log `lines`."""
    events = [line.split() if "case" in flaws else line.lower().split() for line in lines]
    events = [e for e in events if len(e) == 5 and e[1] in ("add", "drop")]
    events = [e for e in events if (e[4] == "200" or "status" in flaws) and (e[2] != e[3] or "self" in flaws)]
    if "arrival" not in flaws:
        events.sort(key=lambda event: event[0] if "text" in flaws else int(event[0]))
    return {
        (actor, target) if "direction" in flaws or actor < target else (target, actor): action
        for _, action, actor, target, _ in events
        if action == "add" or "drops" not in flaws
    }


def friendships(lines: list[str], flaws: Collection[str] = ()) -> list[Pair]:
    """Return the sorted pairs in the log `lines` whose latest action is "add"."""
    return sorted(pair for pair, action in last_words(lines, flaws).items() if action == "add")


def mutual_friends(pairs: list[Pair], flaws: Collection[str] = ()) -> dict[Pair, int]:
    """Return the number of non-celebrity mutual friends of each two members who are not in `pairs`."""
    friends = defaultdict(set)
    for one, other in pairs:
        friends[one].add(other)
        friends[other].add(one)
    max_friends = len(friends) if "famous" in flaws else CELEBRITY - ("limit" in flaws)
    friend_lists = [
        sorted(friend_list) for friend_list in friends.values() if len(friend_list) <= max_friends
    ]
    counts = Counter(pair for friend_list in friend_lists for pair in combinations(friend_list, 2))
    return {
        (one, other): count
        for (one, other), count in counts.items()
        if other not in friends[one] or "known" in flaws
        if "banished" not in flaws or max(len(friends[one]), len(friends[other])) <= max_friends
    }


def suggestions(lines: list[str]) -> dict[str, list[tuple[str, int]]]:
    """Return the suggestions for `lines` under the pre-launch rules, which allow former friends."""
    return suggestions_at_launch(lines, flaws=["former"])


def suggestions_at_launch(lines: list[str], flaws: Collection[str] = ()) -> dict[str, list[tuple[str, int]]]:
    """Return up to three `(name, mutual friend count)` suggestions for each member in the log `lines`.

    Former friends are excluded.
    """
    former = {
        pair
        for pair, action in last_words(lines, flaws).items()
        if action == "drop" and "former" not in flaws
    }
    candidates = defaultdict(list)
    for pair, count in mutual_friends(friendships(lines, flaws), flaws).items():
        if pair not in former or "late" in flaws:
            for person, other in permutations(pair):
                candidates[person].append((-count, other))
    top_candidates = {
        person: [
            (other, -negated_count)
            for negated_count, other in sorted(entries)[:3]
            if (min(person, other), max(person, other)) not in former
        ]
        for person, entries in sorted(candidates.items())
    }
    return {person: entries for person, entries in top_candidates.items() if entries}
