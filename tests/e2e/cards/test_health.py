"""Xid errors, and taking cards out of service."""

import pytest
from harness import eventually


def health(user):
    return [card["healthy"] for card in user.json("status")["cards"]]


def card_given(user):
    return user.json("run", "--", "true")["devices"][0]["index"]


def node_of(user):
    return user.json("node", "list")[0]["name"]


@pytest.mark.needs("own_server")
def test_an_applications_xid_is_told_and_condemns_nothing(server, admin):
    job = admin.submit("sleep 99")
    server.set_fault(0, "xid 31")
    alerts = eventually(lambda: admin.json("show", job)["alerts"])
    assert "Xid 31 (memory page fault), which comes from a program" in alerts[0]["message"]
    assert health(admin) == [True, True]


@pytest.mark.needs("own_server")
def test_a_hardware_xid_condemns_the_card_through_a_restart(server, admin):
    struck, spared = (admin.submit("sleep 99") for _ in range(2))
    server.set_fault(0, "xid 79")
    eventually(lambda: health(admin) == [False, True])
    assert "Xid 79" in admin.json("why", struck)["message"]
    assert admin.json("show", spared)["alerts"] == []

    server.set_fault(0, "")
    server.restart()
    admin.out("cancel", "--all")
    assert health(admin) == [False, True]
    assert card_given(admin) == 1
    assert "Xid 79" in admin.json("why", admin.submit("true", "--gpus", "2"))["message"]
    admin.out("node", "resume", node_of(admin), "--card", "0")
    admin.out("wait", "--all")


def test_somebody_who_is_attached_is_told_while_the_job_runs(server, admin):
    run = admin.start("run", "--", "sh", "-c", "echo up; sleep 99")
    assert run.stdout.readline() == "up\n"
    server.set_fault(0, "xid 48")
    assert "card 0 has a hardware fault" in run.stderr.readline()
    admin.out("cancel", "--all")
    run.communicate()


def test_a_card_comes_back_once_it_tests_well(make_server):
    server = make_server(config='[gpus]\nretest_after = "1s"').start()
    server.set_fault(0, "xid 48 broken")
    eventually(lambda: "failed its test" in server.log.read_text())
    assert health(server.admin) == [False, True]
    server.set_fault(0, "")
    eventually(lambda: health(server.admin) == [True, True])


@pytest.mark.needs("own_server")
def test_a_drained_card_keeps_its_job_and_takes_no_other(server, admin):
    job = admin.submit("sleep 99", "--gpu-memory", "1GiB")
    node = node_of(admin)
    admin.out("node", "drain", node, "--card", "0", "--reason", "new fan")
    server.restart()
    assert admin.state_of(job) == "running"
    admin.out("cancel", job)
    assert card_given(admin) == 1
    assert "new fan" in admin.out("status")
    admin.out("node", "resume", node, "--card", "0")
    assert card_given(admin) == 0


@pytest.mark.needs("own_server")
def test_a_drained_node_starts_nothing_until_it_is_resumed(admin):
    node = node_of(admin)
    admin.out("node", "drain", node, "--reason", "new kernel")
    jobs = [admin.submit("true", "--gpus", count) for count in "01"]
    assert all("new kernel" in admin.json("why", job)["message"] for job in jobs)
    assert admin.refusal("node", "resume", node, "--card", "0") == "invalid-state"
    admin.out("node", "resume", node)
    admin.out("wait", *jobs)


@pytest.mark.needs("own_server")
def test_the_end_of_a_nodes_maintenance_revives_no_card(server, admin):
    server.set_fault(0, "xid 79")
    eventually(lambda: health(admin) == [False, True])
    for command in ("drain", "resume"):
        admin.out("node", command, node_of(admin))
    assert (health(admin), card_given(admin)) == ([False, True], 1)


@pytest.mark.needs
def test_a_node_or_card_that_is_not_there(admin):
    assert admin.refusal("node", "drain", "elsewhere") == "not-found"
    assert admin.refusal("node", "drain", node_of(admin), "--card", "2") == "not-found"
    assert admin.refusal("node", "drain", node_of(admin), "--card", "-1") == "invalid-argument"


@pytest.mark.root
@pytest.mark.needs
def test_only_administrators_drain(bob):
    for command in ("drain", "resume"):
        assert bob.refusal("node", command, node_of(bob)) == "permission-denied"


def test_a_card_that_failed_while_the_server_was_down_is_not_handed_out(server, admin):
    holder = admin.submit("until [ -e go ]; do sleep 0.05; done", "--gpus", "2")
    waiting = admin.submit("true", "--gpus", "2")
    server.stop()
    server.set_fault(1, "xid 79")
    (server.work / "go").touch()
    server.start()
    admin.out("wait", holder)
    assert "Xid 79" in admin.out("why", waiting)
    admin.out("node", "resume", "demo", "--card", "1")
    server.restart()
    assert all(card["healthy"] for card in admin.json("status")["cards"])


@pytest.mark.needs("own_server", "sandbox_instances")
def test_an_instances_owner_is_told_of_its_cards_fault(server, ada):
    card = ada.instance("create", "dev", "--size", "a100-40gb.x1")["devices"][0]["index"]
    server.set_fault(card, "xid 79")
    eventually(lambda: "Xid 79" in ada.out("instance", "show", "dev"))


@pytest.mark.parametrize("part", [[], ["--card", "0"]])
@pytest.mark.needs("pause")
def test_a_paused_job_waits_for_its_drained_card(admin, part):
    job = admin.submit("echo; sleep 99", "--gpus", "2")
    admin.first_line(job)
    admin.out("suspend", job)
    admin.out("node", "drain", "demo", *part, "--reason", "new fan")
    assert "new fan" in admin.json("resume", job)["message"]
    assert admin.state_of(job) == "suspended"
    admin.out("node", "resume", "demo", *part)
    eventually(lambda: admin.state_of(job) == "running")
