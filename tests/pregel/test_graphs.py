import gzip

import networkx as nx
import pandas as pd
import pytest

import mrlab
from mrlab import pregel
from mrlab.errors import InputError
from mrlab.pregel.conversion import as_graph

NUMBERS = [(1, 2), (2, 2), (2, 10)]
NAMES = [("New York", "Oslo"), ("Oslo", "Zürich")]
WEIGHTED = [("a", "b", 0.5), ("b", "c", 2)]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1 2\n2 10\n2 2\n", NUMBERS),
        ("# FromNodeId\tToNodeId\r\n1\t2\r\n\r\n2\t10\r\n% note\r\n2\t2\r\n1\t2", NUMBERS),
        ("\ufeffsource,target\n1,2\n2, 10\n2,2\n,\n", NUMBERS),
        ("follower;followed\r1;2\r2;10\r2;2\r", NUMBERS),
        ("  1   2  # first\n2\t10 \n2 2\n", NUMBERS),
        ("1\t2\n2 10\n2,2\n", NUMBERS),
        ("1,2,\n2,10,\n2,2,\n", NUMBERS),
        ("when,Target,Source,kind\nmon,2,1,x\ntue,10,2,y\nwed,2,2,z\n", NUMBERS),
        ("New York\tOslo\nOslo\tZürich\n", NAMES),
        ('from to\n"New York" Oslo\nOslo Zürich\n', NAMES),
        ('"source","target"\n"New York","Oslo"\n"Oslo","Zürich"\n', NAMES),
        ("a b 0.5\nb c 2\na b 7\n", WEIGHTED),
        ("x,y,km\na,b,.5\nb,c,2\n", WEIGHTED),
        ("weight,src,dst\n5e-1,a,b\n2,b,c\n", WEIGHTED),
        (",a,b\n0,1,2\n1,2,10\n2,2,2\n", NUMBERS),
        (",0,1\n0,1,2\n1,2,10\n2,2,2\n", NUMBERS),
        ("\tx\ty\tkm\n0\ta\tb\t0.5\n1\tb\tc\t2\n", WEIGHTED),
        ("km,from,to\n0.5,a,b\n2,b,c\n", WEIGHTED),
        ("weight,x,y\n0.5,a,b\n2,b,c\n", WEIGHTED),
        ("sep=;\nfrom;to\n1;2\n2;10\n2;2\n", NUMBERS),
        ("a b {'weight': 0.5}\nb c {}\n", [("a", "b", 0.5), ("b", "c", 1)]),
        ("1.0 2.0\n2.0 1.000000e+01\n2.0 2.0\n", NUMBERS),
        ("1.1 1.10\n", [("1.1", "1.10")]),
        ("reader,book\nann,5\nbo,6\n", [("ann", "5"), ("bo", "6")]),
        ("007 7\n", [("007", "7")]),
        ("node1 node2\nnode2 node3\n", [("node1", "node2"), ("node2", "node3")]),
        ("node1 node2\nann bo\n", [("ann", "bo")]),
        ("start end\n", [("start", "end")]),
        ("hub a\n1 hub\n", [("1", "hub"), ("hub", "a")]),
    ],
)
def test_common_edge_list_formats_are_parsed(read_text, text, edges):
    assert read_text(text).edges() == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# note\n1 2\n3\n", "line 3 does not have both"),
        ("1,2\n,4\n", "line 2 does not have both"),
        ("1 2\n\n2 3 4\n", "line 3 has 3 fields, where the first line has 2"),
        ("1 2 1\n2 3 heavy\n", "line 2 has the weight 'heavy'"),
        ("1 2 1\n2 3 nan\n", "line 2 has the weight 'nan'"),
        ("1 2 3 4\n", "line 1 has 4 fields"),
        ('a,b\n"c,d\n', "line 2 has a stray quotation mark"),
        ("source,target\n", "contains no edges"),
        ("from;to;km\na;b;2,5\n", "decimal=.*'a;b;2,5'"),
        ("from,to,km\na,b,far\nb,c,2\n", "line 2 has the weight 'far'"),
        ("1 2 {'km': 1, 'toll': 2}\n", "attributes other than a weight"),
        ("# nothing\n", "contains no edges"),
        ("a b\nb é\n".encode("latin-1"), "(?s)line 2.*encoding="),
        ("a b\n".encode("utf-16-le"), "utf-16"),
    ],
)
def test_malformed_line_is_named_in_error(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("text_id", ["n/a", "1,200", "1.000"])
def test_non_integer_id_among_integers_causes_warning(read_text, text_id):
    with pytest.warns(UserWarning, match=f"because of '{text_id}' all are read as text"):
        assert read_text(f"1\t2\n2\t{text_id}\n").edges() == [("1", "2"), ("2", text_id)]


def test_read_edges_applies_header_encoding_and_directed_options(read_text, tmp_path):
    assert read_text("cat dog\nx y\n", header=True).edges() == [("x", "y")]
    assert read_text("from to\n", header=False).edges() == [("from", "to")]
    graph = read_text("é b\nb é\nb b\n".encode("utf-16"), encoding="utf-16", directed=False)
    assert (graph.edges(), graph.repeated) == ([("b", "b"), ("b", "é"), ("é", "b")], 1)
    (tmp_path / "edges.gz").write_bytes(gzip.compress(b"1 2\n"))
    assert pregel.read_edges(tmp_path / "edges.gz").edges() == [(1, 2)]


def test_as_graph_accepts_every_input_type():
    directed = nx.DiGraph()
    directed.add_weighted_edges_from(WEIGHTED)
    table = pd.DataFrame(WEIGHTED, columns=["source", "target", "weight"])
    inputs = [directed, directed.edges(data=True), table[["weight", "target", "source"]], iter(WEIGHTED)]
    for graph in [*inputs, {"a": {"b": 0.5}, "b": {"c": 2}}]:
        assert as_graph(graph).edges() == WEIGHTED
    assert as_graph(nx.MultiGraph([(1, 2, {"weight": 3}), (2, 1)])).edges() == [(1, 2, 1), (2, 1, 1)]
    assert as_graph({1: [2], 3: []}).ids == [1, 2, 3]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("edges.txt", "read_edges"),
        (7, "cannot be a int"),
        ([(1, 2), "ab"], "Edge 1 is 'ab'"),
        ([(1, 2, 3, 4)], "Edge 0"),
        ([([1], 2)], "cannot be a key"),
        ([(float("nan"), 2)], "not equal to itself"),
        ({1: [(2, 5)], 2: [(3, 1)]}, "a vertex and a weight"),
        ({"a": [[5, "b"]]}, "a vertex and a weight"),
        ({(0, 0): [((0, 1), 5)]}, "a vertex and a weight"),
        ({"a": "bc"}, "neighbours of 'a'"),
        (pd.DataFrame({"a": [1, 2], "b": [2, None]}), "Row 1"),
        (pd.DataFrame({"a": [1]}), "a source and a target"),
    ],
)
def test_invalid_graph_input_raises_error(graph, message):
    with pytest.raises(mrlab.Error, match=message):
        pregel.pagerank(graph)


def test_adjacency_dict_accepts_tuple_ids():
    assert as_graph({(0, 0): [(0, 1)]}).edges() == [((0, 0), (0, 1))]
    assert as_graph({1: [(2, 5)], (2, 5): []}).edges() == [(1, (2, 5))]


def test_dataframe_and_csv_file_give_same_weights(read_text):
    table = pd.DataFrame(WEIGHTED, columns=["x", "y", "km"])
    graphs = [table, table.reset_index(), read_text(table.to_csv())]
    graphs.append(read_text(table.to_csv(sep=";", decimal=","), decimal=","))
    graphs.append(read_text(table.assign(toll=9).to_csv(), weight="km"))
    assert [as_graph(graph).edges() for graph in graphs] == [WEIGHTED] * 5


def test_shortest_paths_rejects_graph_with_unused_numeric_columns(read_text):
    table = pd.DataFrame(WEIGHTED, columns=["source", "target", "km"]).assign(road="lane")
    for graph in (table, read_text(table.to_csv()), nx.from_pandas_edgelist(table, edge_attr=True)):
        with pytest.raises(InputError, match=r"numbers in \['km'\]"):
            pregel.shortest_paths(graph, "a")
        assert "km went unused" in repr(as_graph(graph))
    with pytest.raises(InputError, match="pass G itself"):
        pregel.shortest_paths(list(nx.path_graph(2).edges(data=True)), 0)
