"""Errors carry their parts as fields, and no code depends on the wording of a message."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import mrlab
from mrlab import Cluster, FileSystem, dataflow, mapreduce, sql
from mrlab.errors import InputError, UsageError
from mrlab.python_messages import PythonMessage
from mrlab.validation import suggest_name

PACKAGE_DIRECTORY = Path(mrlab.__file__).parent
PARSING_METHODS = {"partition", "rpartition", "split", "rsplit", "splitlines", "replace", "find", "index"}
PARSING_METHODS |= {"startswith", "endswith", "removeprefix", "removesuffix"}
ERROR_NAME = r"[\w.]*(error|failure|problem|exception)"
MESSAGE_EXPRESSION = re.compile(
    rf"(str\({ERROR_NAME}\)|{ERROR_NAME}\.(message|hint|headline|summary|explain\(\)|args\[0\])"
    r"|[\w.]*(run\.failure|self\.failure|outcome\.error|report\.error)|.*detail\['reason'\])"
    r"(\[.*\]|\.\w+\(\))*"
)
# The two expressions that read the message of an exception which is not an mrlab.Error.
FOREIGN_MESSAGE_READS = {
    ("python_messages.py", "re.search(self.value, str(error))"),
    ("runtime/task_failure.py", "str(error)[:1000].split('\\n')"),
}


@pytest.fixture(scope="module")
def source_trees():
    return {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): ast.parse(path.read_bytes())
        for path in PACKAGE_DIRECTORY.rglob("*.py")
    }


def find_message_parsing(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="re")), args=operands):
                pass
            case ast.Call(func=ast.Attribute(attr="search" | "match" | "fullmatch"), args=operands):
                pass
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)) if method in PARSING_METHODS:
                operands = [receiver]
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=operands):
                pass
            case _:
                continue
        if any(MESSAGE_EXPRESSION.fullmatch(ast.unparse(operand)) for operand in operands):
            yield ast.unparse(node)


@pytest.mark.parametrize(
    "expression",
    [
        "str(error).partition('\\n')",
        "'generator' in str(error)",
        "re.search('matches', failure.message)",
        "str(error).replace('a', 'b')",
        "words in case.outcome.error",
        "event.detail['reason'].strip().startswith('a')",
    ],
)
def test_guard_detects_message_parsing(expression):
    assert list(find_message_parsing(ast.parse(expression))) == [expression]


def test_source_does_not_parse_error_messages(source_trees):
    reads = {(name, read) for name, tree in source_trees.items() for read in find_message_parsing(tree)}
    assert reads == FOREIGN_MESSAGE_READS


def test_error_message_literals_are_single_line(source_trees):
    """The text after a line break belongs in `hint=` or `details=`."""
    nodes = [(name, node) for name, tree in source_trees.items() for node in ast.walk(tree)]
    base_names = {
        node.name: set(map(ast.unparse, node.bases)) for _, node in nodes if isinstance(node, ast.ClassDef)
    }
    error_names = {"Error"}
    while subclass_names := {name for name in base_names if base_names[name] & error_names} - error_names:
        error_names |= subclass_names
    calls = [
        (name, node)
        for name, node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func) in error_names and node.args
    ]
    assert len(calls) > 100
    assert [f"{name}:{call.lineno}" for name, call in calls if "\\n" in ast.unparse(call.args[0])] == []


def test_python_message_pattern_does_not_match_mrlab_error():
    assert PythonMessage.NOT_ITERABLE.matches_error(TypeError("'int' object is not iterable"))
    assert not PythonMessage.NOT_ITERABLE.matches_error(UsageError("'int' object is not iterable"))


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_job_failure_carries_fields_of_task_error(executor):
    def mapper(line):
        raise UsageError("The message.", hint="The hint.", code="the-code")

    with pytest.raises(mrlab.JobFailed) as caught:
        mapreduce.run(["a"], mapper, cluster=Cluster(executor=executor))
    error = caught.value
    assert (error.message, error.hint, error.code) == ("The message.", "The hint.", "the-code")
    assert error.location == (__file__, mapper.__code__.co_firstlineno + 1)
    assert (error.cause, error.run.failure) == ("UsageError", str(error))
    assert str(error).splitlines() == ["The message.", *error.details, "The hint."]


def test_multiline_python_exception_has_one_line_reason_in_trace():
    def mapper(line):
        raise ValueError("first\nsecond")

    with pytest.raises(mrlab.JobFailed) as caught:
        mapreduce.run(["a"], mapper)
    assert str(caught.value).startswith("ValueError: first\nsecond\n")
    assert caught.value.run.trace.select("abort")[0].detail["reason"] == "ValueError: first"


@pytest.mark.parametrize(
    "raise_error",
    [
        lambda: sql.run("SELECT a + 'x' FROM t", tables={"t": [{"a": 1}]}),
        lambda: dataflow.Context().parallelize([1]).colect,
        lambda: Cluster(nodes=0),
    ],
)
def test_error_fields_survive_pickling(raise_error):
    with pytest.raises(mrlab.Error) as caught:
        raise_error()
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.args) == (type(error), str(error), error.args)
    assert (copy.message, copy.hint, copy.location) == (error.message, error.hint, error.location)


def test_missing_dfs_input_error_has_code_and_path():
    with pytest.raises(InputError) as caught:
        mapreduce.run("dfs://logs", str.split, cluster=Cluster(dfs=FileSystem()))
    assert (caught.value.code, caught.value.path) == ("dfs-path-not-found", "dfs://logs")


@pytest.mark.parametrize(
    ("name", "min_similarity", "expected"),
    [("FLATMAP", 0.6, "flatMap"), ("fliter", 0.6, "filter"), ("fliter", 0.9, None), ("xyz", 0.6, None)],
)
def test_suggest_name_returns_most_similar_candidate(name, min_similarity, expected):
    assert suggest_name(name, ["flatMap", "filter"], min_similarity) == expected
