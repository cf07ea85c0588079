import pytest

from mrlab import course

JOINED = "SELECT id, count({}) FROM riders LEFT JOIN trips ON rider = id {} fare >= 10 GROUP BY id"
BANDS = "SELECT CASE WHEN fare <= 5 THEN 'short' WHEN fare <= 10 THEN 'middle' ELSE 'long' END, sum(fare)"


@pytest.mark.parametrize(
    ("exercise", "query", "mistake"),
    [
        ("stay-at-homes", "SELECT * FROM riders WHERE id NOT IN (SELECT rider FROM trips)", "not-in-null"),
        ("stay-at-homes", "SELECT name, id FROM riders ANTI JOIN trips ON id = rider", "columns-swapped"),
        ("stay-at-homes", "SELECT nmae FROM riders", "bad-query"),
        ("stay-at-homes", "SELECT name * 2 FROM riders", "bad-query"),
        (
            "stay-at-homes",
            "SELECT * FROM riders EXCEPT SELECT id, name FROM riders, trips WHERE id = rider",
            None,
        ),
        ("dear-trips", JOINED.format("fare", "WHERE"), "outer-rows-lost"),
        ("dear-trips", JOINED.format("*", "AND"), "counted-the-padding"),
        (
            "dear-trips",
            "SELECT id, (SELECT count(*) FROM trips WHERE rider = id AND fare > 9) FROM riders",
            None,
        ),
        ("no-callbacks", f"{BANDS} FROM trips GROUP BY 1", "edge-of-band"),
        ("no-callbacks", "SELECT band(fare) b, sum(fare) FROM trips GROUP BY b", "row-by-row"),
    ],
)
def test_query_gets_expected_diagnosis(exercise, query, mistake):
    feedback = course.check(exercise, query=query)
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake)


@pytest.mark.parametrize(
    ("handle_unknown_fare", "mistake"),
    [
        (lambda gate: (gate, 0), "unknown-as-zero"),
        (lambda gate: None, "dropped-dirty-rows"),
        (lambda gate: {"fare": None, "gate": gate, "more": 1}, None),
    ],
)
def test_parser_gets_expected_diagnosis(handle_unknown_fare, mistake):
    def parse(line):
        if "=" not in line:
            return None
        gate, fare = (line.split(f"{name}=")[1].split()[0] for name in ("gate", "fare"))
        return [gate, int(fare)] if fare.isdigit() else handle_unknown_fare(gate)

    feedback = course.check("read-the-gates", parse=parse)
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake)
