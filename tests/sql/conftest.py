import pytest

from tests.sql import oracle


@pytest.fixture(scope="session")
def tpch(tmp_path_factory, shared_data):
    """The tables at a small scale, and the 22 queries."""
    return oracle.generate_tpch_tables(tmp_path_factory.mktemp("tpch"), 0.01), oracle.load_tpch_queries(
        shared_data
    )
