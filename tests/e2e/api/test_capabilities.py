"""What a server publishes that it can do is what it does."""

import pytest

pytestmark = [pytest.mark.everywhere, pytest.mark.needs()]


def test_work_is_refused_just_where_its_capability_is_lacking(ada, target):
    published = ada.json("status")["capabilities"]
    has_it = published["compute_shares"]
    assert has_it == (target != "kubernetes")
    assert all(node["capabilities"] == published for node in ada.json("node", "list"))
    command = ("run", "--detach", "--gpu-compute", "10", "--strict-compute", "--", "true")
    assert (ada.tranche(*command).returncode == 0) == has_it
    assert ("compute_shares" in ada.out("status")) != has_it
