"""Backups, damaged stores, and what is kept for how long."""

import contextlib
import json
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import BOOT_ID, ROOT, eventually, is_alive

FORMATS = sorted((ROOT / "tests/stores").glob("format-*.sql"))


def refusal_to_serve(server):
    server.admin.refusal("serve", "--demo", "--state-dir", server.state, "--listen", "none")
    return server.admin.message


def test_a_backup_under_load_restores_to_a_moment_and_nothing_runs_twice(server, admin):
    admin.out("price", "set", "a100", "3600")
    admin.out("credits", "grant", "default", "1000")
    admin.out("run", "--", "true")
    running = admin.submit(
        "echo running >>ran; echo $$; exec sleep 99", "--gpus", "2", "--cpus", "1"
    )
    queued = admin.submit("echo queued >>ran")
    admin.instance("create", "dev")
    load = admin.start("run", "-d", "--array", "1-20", "--gpus", "0", "--", "true")
    admin.out("backup", "saved.db")
    load.communicate()
    assert (server.work / "saved.db").stat().st_mode & 0o777 == 0o600
    assert admin.refusal("backup", "saved.db") == "invalid-state"
    assert admin.refusal("restore", "saved.db") == "invalid-state"

    admin.out("cancel", running)
    admin.out("wait", queued)
    admin.out("project", "create", "later")
    later = admin.submit("echo $$; exec sleep 99")
    pid = admin.first_line(later)
    server.stop(signal.SIGKILL)
    (server.state / "vm-images").mkdir(exist_ok=True)
    (server.state / "vm-images/added-since").touch()
    aside = Path(admin.json("restore", "saved.db")["set_aside"])
    server.start()

    assert [admin.json("why", job)["reason"] for job in (running, queued)] == ["lost", "lost"]
    assert admin.refusal("project", "show", "later") == "not-found"
    assert {"tranche.db", f"{later}.1", "added-since"} <= {path.name for path in aside.rglob("*")}
    eventually(lambda: not is_alive(pid))
    assert admin.refusal("show", later) == "not-found"
    assert int(admin.submit("true", "--gpus", "0")[4:]) > int(later[4:])
    eventually(lambda: admin.tranche("instance", "exec", "dev", "--", "true").returncode == 0)
    ledger = admin.json("credits", "ledger")
    assert admin.json("project", "show", "default")["credits"] == ledger[0]["balance"] == "999"
    assert admin.sh("echo next", "--gpus", "2", "--cpus", "1") == "next\n"
    assert (server.work / "ran").read_text() == "running\nqueued\n"


def test_a_backup_moves_to_a_new_folder(server, admin):
    token = admin.json("token", "create")["id"]
    admin.out("backup", "saved.db")
    server.stop()
    server.state = server.folder / "new"
    admin.env["TRANCHE_SERVER"] = f"unix:{server.state}/tranche.sock"
    assert admin.json("restore", "saved.db")["set_aside"] is None
    server.start()
    assert [each["id"] for each in admin.json("token", "list")] == [token]


@pytest.mark.root
def test_a_backup_is_made_with_its_callers_rights(ada, server):
    assert ada.refusal("backup", "mine.db") == "permission-denied"
    assert ada.refusal("backup", "mine.db", "--server", server.url) == "invalid-argument"
    assert list(server.work.iterdir()) == []


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "a page", "a row", "newer"])
def test_a_store_that_cannot_be_served_is_left_as_it_is_until_it_is_restored(server, admin, damage):
    admin.out("project", "create", "vision")
    admin.out("run", "--", "true")
    admin.out("backup", "saved.db")
    server.stop()
    scripts = {"a row": "UPDATE projects SET document = '{'", "newer": "PRAGMA user_version = 999"}
    server.sql(scripts.get(damage, "") + "; PRAGMA wal_checkpoint(TRUNCATE)")
    store = server.state / "tranche.db"
    whole = store.read_bytes()
    # One of the audit log's, which a start has no other reason to read.
    page = whole.index(b"createProject") // 4096 * 4096
    damaged = {
        "empty": b"",
        "cut short": whole[: len(whole) // 2],
        "a page": whole[:page] + b"\xff" * 4096 + whole[page + 4096 :],
    }.get(damage, whole)
    store.unlink()
    if damage != "missing":
        store.write_bytes(damaged)

    assert ("newer release" if damage == "newer" else "tranche restore") in refusal_to_serve(server)
    assert store.read_bytes() == damaged if store.exists() else damage == "missing"
    if damage != "missing":
        (server.work / "bad.db").write_bytes(damaged)
        admin.refusal("restore", "bad.db")
    admin.out("restore", "saved.db")
    assert server.start().admin.json("show", "job-1")["state"] == "succeeded"


def is_within(old, new):
    """Whether all that an earlier release answered is still in the answer."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
def test_a_store_of_each_format_opens_whole(make_server, dump):
    server = make_server()
    (server.state / "demo").mkdir(parents=True)
    # A store that was kept since this machine's boot would be charged for the time since.
    server.sql(dump.read_text().replace(BOOT_ID, "before"))
    server.start()
    for command, answer in json.loads(dump.with_suffix(".json").read_text()).items():
        now = server.admin.json(*command.split())
        assert is_within(answer, now), (command, answer, now)


def test_the_format_that_is_written_now_has_a_store_kept(server):
    with contextlib.closing(sqlite3.connect(server.state / "tranche.db")) as store:
        [(number,)] = store.execute("PRAGMA user_version")
    assert ROOT / f"tests/stores/format-{number}.sql" in FORMATS, "run tests/stores/keep.py"


@pytest.mark.parametrize(
    ("setting", "kept"), [('log_time = "1s"', 0), ('all_logs_size = "3MiB"', 1)]
)
@pytest.mark.needs("own_server")
def test_old_logs_are_deleted_and_never_an_unfinished_jobs(server, admin, setting, kept):
    running = admin.submit("echo here; sleep 99")
    for _ in range(2):
        admin.sh("head -c 2000000 /dev/zero; sleep 1")
    server.configure(f"sandbox.{setting}")
    server.restart()
    expected = {f"{running}.1", *["job-3.1"] * kept}
    eventually(lambda: {path.name for path in (server.state / "logs").iterdir()} == expected)
    assert (admin.out("logs", running), admin.out("logs", "job-2")) == ("here\n", "")
    assert "no longer kept" in admin.tranche("logs", "job-2").stderr


def test_a_million_finished_jobs_and_deeds_are_kept(server, admin):
    for _ in range(3):
        admin.out("run", "--", "true")
    server.stop()
    server.sql(
        """UPDATE jobs SET id = 1000000, document = json_set(document, '$.id', 1000000)
        WHERE id = 3;
        UPDATE audit SET number = 1000000 WHERE number = 3""",
    )
    server.start().admin.out("run", "--", "true")
    assert [job["id"] for job in admin.json("ps", "--all")].count("job-1") == 0
    assert admin.state_of("job-2") == "succeeded"
    assert [deed["number"] for deed in admin.json("audit")] == [1000001, 1000000, 2]
