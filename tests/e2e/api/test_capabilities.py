"""What a server publishes that it can do is what it does."""

import pytest

pytestmark = [pytest.mark.everywhere, pytest.mark.needs()]


def test_work_is_refused_just_where_its_capability_is_lacking(ada, target):
    published = ada.json("status")["capabilities"]
    has_it = published["multi_node"]
    assert has_it == (target == "kubernetes")
    assert all(node["capabilities"] == published for node in ada.json("node", "list"))
    refused = ada.tranche("run", "--detach", "--nodes", "2", "--", "true")
    assert (refused.returncode, "this is one server" in refused.stderr) == (125, not has_it)
    assert ("local_callers" in ada.out("status")) != published["local_callers"]


def test_a_job_that_says_it_has_one_node_is_told_of_its_peers(ada):
    script = (
        "echo $TRANCHE_NODE_RANK/$TRANCHE_NODES $TRANCHE_HOSTS $MASTER_ADDR $PET_NPROC_PER_NODE"
    )
    assert ada.sh(script, "--nodes", "1", "--gpus", "2") == "0/1 127.0.0.1 127.0.0.1 2\n"
    assert ada.sh(script) == "/\n"
