"""One server on PostgreSQL."""

import os
import signal
import subprocess

import pytest
from harness import ROOT, Server, eventually


class Postgres:
    def __init__(self, folder, *options):
        self.options = options
        self.folder, self.url = folder, f"postgresql://postgres@/postgres?host={folder}"
        self.start()

    def start(self):
        command = [os.environ["TRANCHE_TEST_POSTGRES"], self.folder, *self.options]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        state = self.folder / "data/postmaster.pid"
        eventually(lambda: state.exists() and "ready" in state.read_text())

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


@pytest.fixture
def postgres(tmp_path):
    if "TRANCHE_TEST_POSTGRES" not in os.environ:
        pytest.skip("needs PostgreSQL: install it or micromamba, and run scripts/test")
    started = Postgres(tmp_path)
    yield started
    started.crash()


def serve_on(make_server, url):
    server = make_server()
    server.wrapper = ["env", f"TRANCHE_DATABASE={url}"]
    return server.start()


def test_of_a_list_of_hosts_it_takes_the_primary(postgres, make_server, tmp_path):
    standby = Postgres(tmp_path / "standby", "-c", "default_transaction_read_only=on")
    try:
        url = f"postgresql://postgres@/postgres?host={standby.folder},{postgres.folder}"
        assert serve_on(make_server, url).admin.sh("echo ran") == "ran\n"
    finally:
        standby.crash()


def test_it_works_behind_a_pooler_that_keeps_nothing_between_transactions(postgres, make_server):
    pooler = postgres.folder / "pooler"
    pooler.mkdir()
    (pooler / "ini").write_text(f"""
[databases]
postgres = host={postgres.folder} user=postgres
[pgbouncer]
unix_socket_dir = {pooler}
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_reset_query_always = 1
""")
    program = ROOT / "build/pgbouncer/usr/sbin/pgbouncer"
    # It refuses to run as root.
    as_nobody = ["unshare", "--map-user=65534"] if os.geteuid() == 0 else []
    with subprocess.Popen(
        [*as_nobody, program, pooler / "ini"], stderr=subprocess.DEVNULL
    ) as process:
        try:
            eventually((pooler / ".s.PGSQL.6432").exists)
            server = serve_on(
                make_server, f"postgresql://postgres@/postgres?host={pooler}&port=6432"
            )
            server.admin.out("run", "--array", "1-600", "--detach", "--begin", "+1h", "--", "true")
            assert server.admin.sh("echo ran") == "ran\n"
            server.stop()
            assert len(server.start().admin.json("ps", "--all", "--tasks")) == 601
            server.close()
            server.process = None
        finally:
            process.kill()


def test_a_store_moves_with_its_running_job_and_outlasts_a_crash(postgres, server):
    admin = server.admin
    admin.out("credits", "grant", "default", "5")
    job = admin.submit("sleep 300")
    eventually(lambda: admin.state_of(job) == "running")
    move = ("store", "move", "--state-dir", server.state, "--database", postgres.url)
    assert admin.refusal(*move) == "invalid-state"
    server.stop()
    serve = ("serve", "--demo", "--state-dir", server.state, "--listen", "none")
    assert admin.refusal(*serve, "--database", postgres.url) == "invalid-state"
    assert admin.json(*move)["rows"] > 0
    assert admin.refusal(*serve) == "invalid-state"
    assert "moved" in admin.message

    server.wrapper = ["env", f"TRANCHE_DATABASE={postgres.url}"]
    server.start()
    assert admin.state_of(job) == "running"
    assert admin.json("project", "show", "default")["credits"] == "5"
    postgres.crash()
    assert admin.refusal("project", "create", "refused") == "unavailable"
    postgres.start()
    eventually(lambda: admin.tranche("project", "create", "later").returncode == 0)
    assert [each["name"] for each in admin.json("project", "list")] == ["default", "later"]
    assert admin.state_of(job) == "running"


def test_a_second_server_stands_by_and_starts_nothing_twice(postgres, make_server, program, folder):
    (folder / "second").mkdir()
    first, second = make_server(), Server(program, folder / "second")
    first.wrapper = second.wrapper = ["env", f"TRANCHE_DATABASE={postgres.url}"]
    job = first.start().admin.submit("echo ran >>runs; until [ -e go ]; do sleep 0.1; done")
    eventually((first.work / "runs").exists)
    second.launch()
    try:
        eventually(lambda: "standing by" in second.log.read_text())
        assert second.admin.refusal("ps") == "unavailable"
        first.stop(signal.SIGKILL)
        eventually(lambda: second.admin.tranche("ps").returncode == 0)
        assert second.admin.json("show", job)["reason"] == "lost"
        assert (first.work / "runs").read_text() == "ran\n"
    finally:
        (first.work / "go").touch()
        assert second.stop() == 0


@pytest.mark.root
def test_a_server_on_postgresql_is_backed_up_while_it_serves(postgres, make_server, image):
    server = make_server()
    server.wrapper = ["env", f"TRANCHE_DATABASE={postgres.url}"]
    admin = server.start().admin
    admin.out("price", "set", "a100", "3600")
    admin.out("credits", "grant", "default", "5")
    admin.sh("echo logged")
    admin.instance("create", "dev", "--image", image)
    admin.inside("dev", "echo kept >/note")
    asked = (["ps", "--all"], ["credits", "ledger"], ["usage"])
    before = [admin.json(*words) for words in asked]
    assert admin.refusal("backup", "all.tar") == "not-found"
    admin.out("backup", "all.tar", "--database", postgres.url)
    admin.out("project", "create", "later")

    server.close()
    server.state, server.wrapper = server.folder / "new", []
    admin.env["TRANCHE_SERVER"] = f"unix:{server.state}/tranche.sock"
    admin.out("restore", "all.tar")
    server.start()
    assert [admin.json(*words) for words in asked] == before
    assert admin.out("logs", "job-1") == "logged\n"
    assert admin.refusal("project", "show", "later") == "not-found"
    eventually(lambda: admin.instance("show", "dev")["state"] == "running")
    assert admin.inside("dev", "cat /note") == "kept\n"


def test_a_bad_url_is_refused_without_its_password(server, folder):
    serve = ("serve", "--demo", "--state-dir", folder / "other", "--listen", "none", "--database")
    for url in ("mysql://me:secret@db", f"postgresql://me:secret@/none?host={folder}"):
        assert server.admin.refusal(*serve, url) in ("invalid-argument", "unavailable")
        assert "secret" not in server.admin.message
