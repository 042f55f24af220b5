"""What a server publishes that it can do is what it does."""

import pytest

pytestmark = [pytest.mark.everywhere, pytest.mark.needs()]


@pytest.mark.parametrize(
    ("capability", "command"),
    [
        ("output_files", ("run", "--detach", "--output", "out", "--", "true")),
        ("sandbox_instances", ("instance", "create", "box", "--stopped")),
    ],
)
def test_work_is_refused_just_where_its_capability_is_lacking(ada, target, capability, command):
    published = ada.json("status")["capabilities"]
    assert published[capability] == (target != "kubernetes")
    assert all(node["capabilities"] == published for node in ada.json("node", "list"))
    assert (ada.tranche(*command).returncode == 0) == published[capability]
    assert (capability in ada.out("status")) != published[capability]
