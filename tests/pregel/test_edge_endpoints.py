import io

import pandas as pd
import pytest

import mrlab
from mrlab.errors import InputError
from mrlab.pregel.conversion import as_graph

MATCHES = "year,winner,loser\n2019,ann,bob\n2020,bob,cy\n"
NUMERIC_PATH = [(10, 20), (20, 30)]
NAMED_PATH = [("ann", "bob"), ("bob", "cy")]


@pytest.fixture(params=["file", "dataframe"])
def read_table(request, read_text):
    return read_text if request.param == "file" else lambda text: as_graph(pd.read_csv(io.StringIO(text)))


def get_endpoints(graph):
    return [edge[:2] for edge in graph.edges()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("edge_id,source_id,target_id\n1,10,20\n2,20,30\n", NUMERIC_PATH),
        ("id,from_node,to_node\n1,10,20\n2,20,30\n", NUMERIC_PATH),
        ("to_id,from_id\n20,10\n30,20\n", NUMERIC_PATH),
        ("to_id,from_id\nbob,ann\ncy,bob\n", NAMED_PATH),
        ("ToNodeId,FromNodeId\n20,10\n30,20\n", NUMERIC_PATH),
        ("to_user,from_user,calls\nbob,ann,1\ncy,bob,2\n", NAMED_PATH),
        ("flight,origin,destination\n1,ann,bob\n2,bob,cy\n", NAMED_PATH),
        ("trip,start_station_id,end_station_id\n1,10,20\n2,20,30\n", NUMERIC_PATH),
        ("from_date,to_date,src_id,dst_id\n1,2,10,20\n3,4,20,30\n", NUMERIC_PATH),
        ("caller,callee,start,end\n10,20,1,2\n20,30,3,4\n", NUMERIC_PATH),
        ("u,v,source_type,target_type\n10,20,a,b\n20,30,c,d\n", NUMERIC_PATH),
        ("user1,user2,from_group_id,to_group_id\n10,20,1,2\n20,30,3,4\n", NUMERIC_PATH),
        ("winner,loser,year\nann,bob,2019\nbob,cy,2020\n", NAMED_PATH),
        ("user,item,rating\n10,77,5\n20,88,4\n", [(10, 77), (20, 88)]),
        ("reader,book,weight\nann,b1,1\nbob,b2,2\n", [("ann", "b1"), ("bob", "b2")]),
    ],
)
def test_endpoints_are_inferred_from_header(read_table, text, expected):
    assert get_endpoints(read_table(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        MATCHES,
        "year,winner,loser\n2019,1,2\n2020,3,4\n",
        "season,winner,loser\n1,ann,bob\n2,cy,di\n",
        "match,winner,loser\n1,10,20\n2,20,30\n",
        "id,left,right\n1,1,2\n2,2,3\n",
        "game,player1,player2\n1,1,2\n2,2,3\n",
        "start_time,end_time,caller,callee\n1,2,10,20\n2,3,20,30\n",
    ],
)
def test_ambiguous_endpoints_raise_error_that_names_options(read_table, text):
    with pytest.raises(InputError, match=r"source= and target="):
        read_table(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (MATCHES, {"source": "winner", "target": "Loser", "weight": False}, NAMED_PATH),
        (MATCHES, {"source": 1, "target": "loser", "weight": False}, NAMED_PATH),
        (MATCHES, {"source": 2, "target": 1, "weight": 0}, [("bob", "ann", 2019), ("cy", "bob", 2020)]),
        ("source,target\n20,10\n30,20\n", {"source": "target", "target": "source"}, NUMERIC_PATH),
        ("a,A\n20,10\n30,20\n", {"source": "A", "target": "a"}, NUMERIC_PATH),
        ("20 10 5\n", {"source": 1, "target": 0}, [(10, 20, 5)]),
        ("1 10 20\n2 20 30\n", {"source": 1, "target": 2, "weight": False}, NUMERIC_PATH),
        ("0.5 10 20\n", {"source": 1, "target": 2, "weight": 0}, [(10, 20, 0.5)]),
    ],
)
def test_source_and_target_options_select_columns(read_text, text, options, expected):
    assert read_text(text, **options).edges() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MATCHES, {"source": "winner"}, "two different columns"),
        (MATCHES, {"source": 1, "target": 1}, "two different columns"),
        (MATCHES, {"source": "winner", "target": 1}, "select the same column"),
        (MATCHES, {"source": "winer", "target": "loser"}, "no column for source='winer'"),
        (MATCHES, {"source": 1, "target": 3}, "no column for target=3"),
        (MATCHES, {"source": -1, "target": 1}, "source must be"),
        (MATCHES, {"source": 0, "target": True}, "target must be"),
        (MATCHES, {"source": 1, "target": 2, "weight": "loser"}, "source or target column"),
        (MATCHES, {"source": "winner", "target": "loser", "header": False}, "needs a header"),
        ("1 2\n", {"source": 0, "target": 2}, "too few"),
        ("1 10 20\n", {"source": 1, "target": 2}, "weight=0, or weight=False"),
    ],
)
def test_invalid_source_or_target_raises_error(read_text, text, options, message):
    with pytest.raises(mrlab.Error, match=message):
        read_text(text, **options)
