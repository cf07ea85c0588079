import csv
import io
import random

import networkx as nx
import pandas as pd
import pytest

import mrlab
from mrlab import pregel
from mrlab.errors import InputError
from mrlab.pregel.conversion import as_graph

PATH = [(1, 2), (2, 3)]
NAMED_PATH = [("ann", "bob"), ("bob", "cy")]
KONECT = "1 2 1 1247650000\n2 3 1 1247650020\n"
MATRIX = "%%MatrixMarket matrix coordinate "
GEPHI = "Source,Target,Weight,Type\n0,1,1,Undirected\n1,2,2,Undirected\n"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "source,target\n#python,#data\nann,Room # 3\nbob,Room # 4\n",
            {},
            [("#python", "#data"), ("ann", "Room # 3"), ("bob", "Room # 4")],
        ),
        ("source,target\n#python,ann\n", {"comments": False}, [("#python", "ann")]),
        ("source,target\n#ann,cy\nann,bob # note\nbob,cy\n", {"comments": True}, NAMED_PATH),
        ("#FromNodeId ToNodeId\n1 2\n#5 6\n2 3 # note\n", {}, PATH),
        ("#source,target\nann,bob\nbob,cy\n", {}, NAMED_PATH),
        ("1,2 # first\n2,3\n", {}, PATH),
        ("#,source,target\n7,1,2\n8,2,3\n", {}, PATH),
        ("follower,followee\nann,bob\nbob,cy\n", {"header": True}, NAMED_PATH),
        ("ann,bob\ncy,di\n", {"header": False}, [("ann", "bob"), ("cy", "di")]),
        ("source,target\nann,bob\nsource,target\nbob,cy\n", {}, NAMED_PATH),
        ("a;b;2,5\nb;c;1,5\n", {"decimal": ","}, [("a", "b", 2.5), ("b", "c", 1.5)]),
        ("a b 2,5\nb c 1,5\n", {"decimal": ","}, [("a", "b", 2.5), ("b", "c", 1.5)]),
        (KONECT, {"weight": 2}, [(1, 2, 1), (2, 3, 1)]),
        (KONECT, {"weight": False}, PATH),
        ("1 2 1\t1247650000\n2 3 1\t1247650020\n", {"weight": False}, PATH),
        ("% sym unweighted\n% 1 2 2\n1 2\n", {}, [(1, 2), (2, 1)]),
        ("1 2 2019-01-05\n2 3 2019-02-06\n", {}, PATH),
        ("ann,bob,05.01.2019\nbob,cy,06.02.2019\n", {}, NAMED_PATH),
        ("ann,bob,friend\nbob,cy,sibling\n", {"weight": False}, NAMED_PATH),
        (MATRIX + "real general\n% note\n3 3 2\n1 2 0.5\n2 3 1.5\n", {}, [(1, 2, 0.5), (2, 3, 1.5)]),
        (MATRIX + "real symmetric\n3 3 2\n2 1 0.5\n3 3 1.5\n", {}, [(1, 2, 0.5), (2, 1, 0.5), (3, 3, 1.5)]),
        (MATRIX + "integer skew-symmetric\n2 2 1\n2 1 4\n", {}, [(1, 2, -4), (2, 1, 4)]),
        (MATRIX + "pattern general\n3 3 2\n1 2\n2 3\n", {}, PATH),
        ("Source,Target,Type,Label\n1,2,Undirected,\n2,3,Directed,\n", {}, [(1, 2), (2, 1), (2, 3)]),
        ('source,target\n"a;b","c\td"\ne;f,g\th\n', {}, [("a;b", "c\td"), ("e;f", "g\th")]),
        ('source,target,note\n1,2,"two\nlines"\n2,3,x\n', {}, PATH),
        ("Road network, 2020\n\nsource,target\nann,bob\nbob,cy\n", {}, NAMED_PATH),
        ("Roads,\n,\nx,y\n1,2\n2,3\n", {}, PATH),
        ("Edges of the graph\n1 2\n2 3\n", {}, PATH),
        ("3\n1 2\n2 3\n", {"skip": 1}, PATH),
        ("Report,2020\n\nx,y\n1,2\n2,3\n", {}, PATH),
        ("a b\nb c,d\n", {}, [("a", "b"), ("b", "c,d")]),
        ("Road report\n\na,b,0.5\nb,c,2\n", {}, [("a", "b", 0.5), ("b", "c", 2)]),
        ("\t1\t2\n\t2\t3\n", {"separator": " "}, PATH),
        ("1|2\n2|3\n", {}, PATH),
        ("a,b c\nc d,e\n", {"separator": " "}, [("a,b", "c"), ("c", "d,e")]),
        ("(0, 0) (0, 1)\n(0, 1) (1, 1)\n", {}, [("(0, 0)", "(0, 1)"), ("(0, 1)", "(1, 1)")]),
        ("(0, 0) (0, 1) {'weight': 2}\n", {}, [("(0, 0)", "(0, 1)", 2)]),
    ],
)
def test_read_edges_returns_expected_edges(read_text, text, options, expected):
    assert read_text(text, **options).edges() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("follower,followee\nann,bob\nbob,cy\n", {}, "header=True"),
        ("source target\nsource a\na target\n", {}, "header=False"),
        ("source,target\n#python,ann\nann,bob\n", {}, "comments=False"),
        ("source,target\nann,bob # note\n", {}, "comments=True"),
        ("source,target\nann,bob\nNew York\n", {}, "line 3 does not have both"),
        ("1,2\nsource,target\n2,3\n", {}, "skip=1"),
        ("3\n1 2\n2 3\n", {}, "skip="),
        ("x 1\n1 2 4\n2 3 5\n", {}, "line 2 has 3 fields"),
        ("ann,bob,NA\ncy,di,2\n", {}, "line 1 has the weight 'NA'"),
        ("\tbob\t0.5\n\tcy\t2\n", {}, "starts with an empty field"),
        (KONECT, {}, "weight=2"),
        (KONECT, {"weight": 1}, "0-based index"),
        (KONECT, {"weight": True}, "weight must be"),
        ("source,target,km\n1,2,3\n", {"weight": "target"}, "source or target column"),
        ("ann,bob,friend\nbob,cy,sibling\n", {}, "weight=False"),
        ("% bip unweighted\n1 1\n", {}, "bipartite"),
        (MATRIX + "real general\n3 3 2\n1 2 0.5\n", {}, "declares 2 entries but has 1"),
        (MATRIX + "pattern general\n2 2 1\n0 1\n", {}, "index 0"),
        (MATRIX + "pattern general\n2 3 1\n1 3\n", {}, "not square"),
        ("%%MatrixMarket matrix array real general\n1 1\n5\n", {}, "coordinate format"),
    ],
)
def test_ambiguous_or_invalid_file_raises_error_with_hint(read_text, text, options, message):
    with pytest.raises(mrlab.Error, match=message):
        read_text(text, **options)


def test_matrix_market_keeps_isolated_vertices(read_text):
    assert read_text(MATRIX + "pattern symmetric\n4 4 1\n2 1\n").ids == [1, 2, 3, 4]


def test_gephi_type_column_makes_edges_undirected(read_text):
    for graph in (read_text(GEPHI), pd.read_csv(io.StringIO(GEPHI))):
        assert pregel.shortest_paths(graph, 2).output == {0: 3, 1: 2, 2: 0}


def test_shortest_paths_requires_weight_name_for_third_column(read_text):
    text = "source,target,year\n1,2,2019\n"
    for graph in (read_text(text), pd.read_csv(io.StringIO(text))):
        with pytest.raises(InputError, match="weight="):
            pregel.shortest_paths(graph, 1)
        assert as_graph(graph).edges() == [(1, 2, 2019)]
    assert pregel.shortest_paths(read_text(text, weight=False), 1).output[2] == 1
    for graph in (
        read_text(text, weight="year"),
        read_text(text.replace("year", "Distance (km)")),
        pd.DataFrame([(1, 2, 2019)]),
    ):
        assert pregel.shortest_paths(graph, 1).output[2] == 2019


def test_header_confusion_in_list_or_dataframe_raises_error():
    with pytest.raises(InputError, match=r"edges\[1:\]"):
        as_graph(csv.reader(["source,target", "ann,bob"]))
    with pytest.raises(InputError, match="header=None"):
        as_graph(pd.read_csv(io.StringIO("1,2\n2,3\n")))


def test_networkx_grid_edge_list_round_trips(read_text):
    grid = nx.grid_2d_graph(3, 3).to_directed()
    graph = read_text("\n".join(nx.generate_edgelist(grid)))
    assert graph.edges() == sorted((str(source), str(target), 1) for source, target in grid.edges)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("seed", range(10))
def test_csv_writer_output_round_trips(read_text, separator, seed):
    generator = random.Random(seed)
    ids = ["ann", "New York", "a;b", "c,d", "e\tf", 'g"h', "C#", "Room # 3", "i|j", "(0, 0)", "k\nl"]
    edges = {(generator.choice(ids), generator.choice(ids)) for _ in range(generator.randint(1, 12))}
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([("source", "target"), *sorted(edges)])
    assert read_text(buffer.getvalue()).edges() == sorted(edges)


def test_ids_that_differ_only_in_unicode_form_cause_warning(read_text):
    with pytest.warns(UserWarning, match="two vertices"):
        assert len(read_text("Zo\u00eb Zoe\u0308\n")) == 2
