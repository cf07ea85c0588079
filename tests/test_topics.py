import ast

import pytest

import mrlab
from mrlab.errors import UsageError
from mrlab.topics import TOPICS


@pytest.mark.parametrize("topic", TOPICS)
def test_topic_resolves_to_one_definition_in_mrlab(topic):
    source = mrlab.source(topic)
    (definition,) = ast.parse(source.text).body
    assert definition.name == TOPICS[topic]().__name__
    assert source.definition is TOPICS[topic]()
    assert source.module.startswith("mrlab.")


def test_unknown_topic_error_suggests_closest_name_and_lists_all():
    with pytest.raises(UsageError, match="Did you mean 'node-loss'") as raised:
        mrlab.source("node_lost")
    assert all(topic in str(raised.value) for topic in TOPICS)


def test_source_accepts_function():
    assert mrlab.source(mrlab.stable_hash).text.startswith("def stable_hash(")


def test_object_without_source_raises_usage_error():
    with pytest.raises(UsageError, match="no Python source"):
        mrlab.source(len)
