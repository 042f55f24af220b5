import tempfile
from pathlib import Path

import pytest
from cluster import Cluster


@pytest.fixture(scope="session")
def whole_cluster():
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        cluster = Cluster(Path(name))
        try:
            cluster.up()
            yield cluster
        finally:
            cluster.down()


@pytest.fixture
def cluster(whole_cluster):
    """With no pod, pool or project."""
    whole_cluster.tidy_up()
    return whole_cluster
