"""The tutorial that goes from one server to a cluster."""

import os
import socket

import pytest
from cluster import Cluster
from harness import ROOT
from transcripts import Reader


@pytest.mark.root
def test_from_one_server_to_a_cluster(folder):
    cluster = Cluster(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    page = (ROOT / "docs/tutorials/first-cluster.md").read_text()
    env = {name: it for name, it in os.environ.items() if not name.startswith("TRANCHE_")}
    try:
        Reader(cwd=ROOT, env=env).follow(
            page.replace("/tmp/lab", str(folder)).replace("8447", port)
        )
    finally:
        cluster.down()
