"""Lesson 14: the references match NetworkX, incorrect programs are diagnosed, and correct ones pass."""

from itertools import combinations
from operator import add
from random import Random

import networkx as nx
import pytest

from mrlab import Cluster, course, dataflow, mapreduce, serving, sql
from mrlab.course.lessons import capstone_exercises, town


@pytest.mark.parametrize("seed", range(20))
def test_references_match_networkx_replay(seed):
    lines = town.logs(Random(seed), 3 * seed)
    now, ever = nx.Graph(), nx.Graph()
    done = [line.lower().split() for line in lines if line.endswith(" 200") and "/" not in line]
    for _, verb, who, whom, _ in sorted(done, key=lambda event: int(event[0])):
        if who != whom:
            ever.add_edge(who, whom)
            (now.add_edges_from if verb == "add" else now.remove_edges_from)([(who, whom)])
    assert town.friendships(lines) == sorted(tuple(sorted(edge)) for edge in now.edges)

    def rank_suggestions(person, excluded):
        others = [other for other in now if other != person and not excluded.has_edge(person, other)]
        counts = {o: sum(now.degree(f) <= 8 for f in nx.common_neighbors(now, person, o)) for o in others}
        return [(o, counts[o]) for o in sorted(sorted(others), key=counts.get, reverse=True)[:3] if counts[o]]

    for reference, excluded in ((town.suggestions, now), (town.suggestions_at_launch, ever)):
        assert reference(lines) == {
            person: suggestions for person in now if (suggestions := rank_suggestions(person, excluded))
        }


def test_examples_distinguish_pipeline_flaws():
    """Being one's own friend is left out: it changes no suggestion, unless it makes a celebrity."""
    flaws = [
        [],
        *(
            [flaw]
            for flaw in capstone_exercises.FORMER_FRIEND_FLAWS
            | capstone_exercises.CLEANING_FLAWS
            | capstone_exercises.COUNTING_FLAWS
            if flaw != "self"
        ),
    ]
    results = {
        repr([town.suggestions_at_launch(log, f) for log in capstone_exercises.capstone.examples])
        for f in flaws
    }
    assert len(results) == len(flaws)


def create_cleaning_parts(flaw=""):
    def mapper(line):
        fields = (line if flaw == "case" else line.lower()).split()
        if len(fields) == 5 and fields[1] != "view" and (fields[4] == "200" or flaw == "status"):
            pair = tuple(fields[2:4] if flaw == "direction" else sorted(fields[2:4]))
            if pair[0] != pair[1] or flaw == "self":
                yield pair, (fields[0] if flaw == "text" else int(fields[0]), fields[1])

    def reducer(pair, events):
        events = list(events) if flaw == "arrival" else sorted(events)
        if events[-1][1] == "add" or (flaw == "drops" and "add" in dict(events).values()):
            yield pair

    return {"mapper": mapper, "reducer": reducer}


@pytest.mark.parametrize("flaw", capstone_exercises.CLEANING_FLAWS)
def test_cleaning_flaw_is_diagnosed_on_minimal_input(flaw):
    feedback = course.check("clean-logs", **create_cleaning_parts(flaw))
    assert feedback.mistake == capstone_exercises.CLEANING_FLAWS[flaw].name and len(feedback.input) <= 4
    assert town.friendships(feedback.input, [flaw]) != town.friendships(feedback.input)


def test_multiple_flaws_report_input_that_triggers_named_mistake():
    def emit_if_ever_added(pair, events):
        yield from [pair] * ("add" in set(events))

    def mapper(line):
        if len(fields := line.split()) == 5 and fields[1] != "view":
            yield tuple(fields[2:4]), fields[1]

    feedback = course.check("clean-logs", mapper=mapper, reducer=emit_if_ever_added)
    assert (feedback.mistake, feedback.input) == ("failed-request-counted", ["1 add ann bo 500"])


@pytest.mark.parametrize(
    ("rows", "test", "mistake"),
    [
        ("SELECT one AS p FROM friendships", "> 8", "one-column-counted"),
        (
            "SELECT one AS p FROM friendships UNION ALL SELECT other FROM friendships",
            ">= 8",
            "limit-off-by-one",
        ),
    ],
)
def test_incorrect_celebrity_query_is_diagnosed(rows, test, mistake):
    query = f"SELECT p, count(*) FROM ({rows}) GROUP BY p HAVING count(*) {test}"
    assert course.check("celebrities", query=query).mistake == mistake


def create_counting_program(max_friends=8, excludes_friends=True, filters_early=True, order=sorted):
    def program(sc, friendships):
        circles = friendships.flatMap(lambda pair: [pair, pair[::-1]]).groupByKey().values().map(order)
        circles = circles.filter(lambda circle: len(circle) <= max_friends or not filters_early)
        pairs = circles.flatMap(lambda c: [(pair, int(len(c) <= max_friends)) for pair in combinations(c, 2)])
        counts = pairs.reduceByKey(add).filter(lambda pair: pair[1])
        return counts.subtractByKey(friendships.keyBy(tuple)) if excludes_friends else counts

    return program


@pytest.mark.parametrize(
    ("program", "mistake"),
    [
        (create_counting_program(excludes_friends=False), "already-friends"),
        (create_counting_program(max_friends=999), "celebrity-counted"),
        (create_counting_program(order=list), "pair-not-ordered"),
        (create_counting_program(max_friends=7), "limit-off-by-one"),
        (create_counting_program(filters_early=False), "hot-key"),
    ],
)
def test_incorrect_mutual_friend_count_is_diagnosed(program, mistake):
    assert course.check("mutual-friends", program=program).mistake == mistake


def create_release_function(
    monitor=serving.Monitor(),  # noqa: B008
    smoke_test=True,
    on_rejection="return",
    checks_health_first=False,
):
    def release(store, directory, is_site_healthy):
        if checks_health_first and not is_site_healthy():
            return
        try:
            store.publish(directory, monitor)
        except serving.ReleaseHeld:
            if on_rejection == "undo":
                store.rollback()
            if on_rejection != "go on":
                return
        if smoke_test and not is_site_healthy():
            store.rollback()

    return release


def release_manually(store, directory, is_site_healthy):
    before = store.version
    if serving.Monitor().compare(store.snapshot(), directory):
        store.swap(store.load(directory))
        is_site_healthy() or store.swap(before)


@pytest.mark.parametrize(
    ("release", "mistake"),
    [
        (create_release_function(monitor=None), "no-monitor"),
        (create_release_function(serving.Monitor(lost=0.5)), "no-monitor"),
        (create_release_function(serving.Monitor(gained=None, drift=None)), "no-monitor"),
        (create_release_function(smoke_test=False), "no-rollback"),
        (create_release_function(on_rejection="undo"), "rolled-back-too-far"),
        (create_release_function(on_rejection="go on"), "rolled-back-too-far"),
        (create_release_function(checks_health_first=True), "wrong-result"),
        (create_release_function(), None),
        (release_manually, None),
    ],
)
def test_release_function_gets_expected_diagnosis(release, mistake):
    feedback = course.check("safe-release", release=release)
    assert (feedback.passed, feedback.mistake) == (not mistake, mistake)


def test_misspelled_method_feedback_has_suggestion_and_scenario():
    feedback = str(course.check("safe-release", release=lambda store, *_: store.roll_back()))
    assert "'KeyValueStore' object" in feedback and "Did you mean 'rollback'?" in feedback
    assert "a good table" in feedback


def test_status_compared_with_integer_is_diagnosed():
    def mapper(line):
        return create_cleaning_parts()["mapper"](line) if line.split()[4:] == [200] else []

    feedback = course.check("clean-logs", **create_cleaning_parts() | {"mapper": mapper})
    assert feedback.mistake == "every-line-dropped" and town.friendships(feedback.input)


read_event = create_cleaning_parts()["mapper"]


def select_top_three(person, offers):
    yield person, sorted(offers, key=lambda offer: (-offer[1], offer[0]))[:3]


def select_last_event(pair, events):
    yield {"one": pair[0], "other": pair[1], "verb": max(events)[1]}


def create_pipeline(count=create_counting_program(), former=True, own_cluster=False):  # noqa: B008
    def run_pipeline(logs, directory, cluster):
        latest_events = mapreduce.run(logs, read_event, select_last_event, cluster=cluster).output
        sc = dataflow.Context("local[2]", cluster=Cluster(executor="inline") if own_cluster else cluster)
        friendships = sc.parallelize(
            [(row["one"], row["other"]) for row in latest_events if row["verb"] == "add"]
        )
        excluded = {(row["one"], row["other"]) for row in latest_events if former}
        offers = [
            (p, (o, n))
            for pair, n in count(sc, friendships).collect()
            if pair not in excluded
            for p, o in (pair, pair[::-1])
        ]
        serving.build_table(
            offers, lambda offer: [offer], select_top_three, output=directory, cluster=cluster
        )

    return run_pipeline


def read_other_filesystem(logs, directory, cluster):
    mapreduce.run(logs, read_event, output="dfs://latest", cluster=cluster)
    dataflow.Context().textFile("dfs://latest/part-*").count()


def compute_in_driver(logs, directory, cluster):
    latest_events = mapreduce.run(logs, read_event, select_last_event, cluster=cluster).output
    graph = nx.Graph((row["one"], row["other"]) for row in latest_events if row["verb"] == "add")
    excluded = [{row["one"], row["other"]} for row in latest_events]
    rows = []
    for person in graph:
        ends = [o for friend in graph[person] if graph.degree(friend) <= 8 for o in graph[friend]]
        offers = {(o, ends.count(o)) for o in ends if o != person and {o, person} not in excluded}
        rows += select_top_three(person, offers) if offers else []
    serving.build_table(
        rows, lambda row: [row], lambda k, suggestions: [(k, *suggestions)], output=directory, cluster=cluster
    )


def compute_in_two_jobs(logs, directory, cluster):
    def emit_both_directions(line):
        for (one, other), event in read_event(line):
            yield from [(one, (other, event)), (other, (one, event))]

    def emit_friend_lists(person, events):
        latest = {other: event[1] for other, event in sorted(events)}
        circle = [other for other in latest if latest[other] == "add"]
        yield person, (False, list(latest))
        yield from ((friend, (True, circle)) for friend in circle if len(circle) <= 8)

    def rank(person, lists):
        lists = sorted(lists)
        ends = [o for _, circle in lists[1:] for o in circle if o != person and o not in lists[0][1]]
        yield from select_top_three(person, {(o, ends.count(o)) for o in ends}) if ends else []

    circles = mapreduce.run(logs, emit_both_directions, emit_friend_lists, cluster=cluster)
    serving.build_table(circles, lambda record: [record], rank, output=directory, cluster=cluster)


def compute_in_sql(logs, directory, cluster):
    latest_events = mapreduce.run(logs, read_event, select_last_event, cluster=cluster).output
    query = """
        WITH ends AS (SELECT one, other, verb FROM met UNION ALL SELECT other, one, verb FROM met),
        links AS (SELECT one, other FROM ends WHERE verb = 'add'),
        few AS (SELECT * FROM links WHERE one IN (SELECT one FROM links GROUP BY one HAVING count(*) <= 8)),
        paths AS (SELECT a.other AS one, b.other FROM few a JOIN few b ON a.one = b.one
                  WHERE a.other <> b.other)
        SELECT one, other, count(*) FROM paths ANTI JOIN ends USING (one, other) GROUP BY ALL
    """
    counts = sql.run(query, {"met": latest_events}, cluster=cluster)
    serving.build_table(
        counts, lambda row: [(row[0], row[1:])], select_top_three, output=directory, cluster=cluster
    )


@pytest.mark.parametrize(
    ("program", "mistake"),
    [
        (create_pipeline(former=False), "former-friend-suggested"),
        (create_pipeline(create_counting_program(filters_early=False)), "over-budget"),
        (create_pipeline(own_cluster=True), "engine-bypassed"),
        (read_other_filesystem, "other-cluster"),
        (lambda logs, directory, cluster: mapreduce.run(logs, read_event), "other-cluster"),
        (lambda logs, directory, cluster: mapreduce.run("dfs://lags", read_event, cluster=cluster), "error"),
        (compute_in_driver, "engine-bypassed"),
        (lambda logs, directory, cluster: print(logs), "error"),
        (compute_in_two_jobs, None),
        (compute_in_sql, None),
    ],
)
def test_pipeline_gets_expected_diagnosis(program, mistake):
    feedback = course.check("capstone", program=program)
    assert (feedback.passed, feedback.mistake) == (not mistake, mistake), feedback
    assert feedback.earned["robustness"] == (mistake in (None, "over-budget"))
