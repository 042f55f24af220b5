"""Mail and webhooks, to servers that the tests run on loopback."""

import email
import email.policy
import http.server
import json
import signal
import socket
import threading

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from harness import eventually
from pauses import GUEST, ONE_CARD, WORK, lend, start

TO = ("--notify-to", "ada@example.org")


class Relay:
    """A real SMTP server, which is down until it is started."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.mails, self.recipients, self.server = [], [], None
        self.config = f'[notifications]\nsmtp = "smtp://127.0.0.1:{self.port}"\n'

    def start(self, **options):
        self.server = Controller(self, hostname="127.0.0.1", port=self.port, **options)
        self.server.start()
        return self

    async def handle_DATA(self, _server, _session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def subjects(self, count):
        eventually(lambda: len(self.mails) >= count)
        return [mail["Subject"].removeprefix("[Tranche] ") for mail in self.mails]


@pytest.fixture
def relay():
    made = Relay()
    yield made
    if made.server:
        made.server.stop()


@pytest.fixture
def webhook():
    """It fails the first post, and keeps the rest."""
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if posts else 503)
            self.send_header("Content-Length", "0")
            self.end_headers()
            posts.append((self.path, body))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


def test_mail_tells_of_what_was_asked_and_of_an_array_once(make_server, relay):
    user = make_server(config=relay.start().config).start().admin
    user.sh("true", "--notify", "fail", *TO)
    user.sh("true")
    user.tranche("run", "--name", "Übung", "--notify", "fail", *TO, "--", "false")
    script = "test $SLURM_ARRAY_TASK_ID != 3"
    user.tranche("wait", user.submit(script, "--array", "1-5", "--notify", "end,fail", *TO))
    user.sh("true", "--notify", "end", *TO)
    assert relay.subjects(3) == [
        "job-3 (Übung) failed",
        "array-4 has ended: 4 succeeded, 1 failed",
        "job-9 succeeded",
    ]
    assert set(relay.recipients) == {"ada@example.org"}
    assert "it exited with status 1" in relay.mails[0].get_content()
    assert "Task 3 (job-6)" in relay.mails[1].get_content()


def test_a_users_default_holds_until_a_job_says_otherwise(make_server, relay):
    user = make_server(config=relay.start().config).start().admin
    user.out("user", "set", "--notify", "end", *TO)
    user.sh("true", "--notify", "none")
    user.sh("true")
    assert relay.subjects(1) == ["job-2 succeeded"]


def test_delivery_survives_a_crash_and_a_relay_that_is_down(make_server, relay):
    server = make_server(config=relay.config).start()
    server.admin.sh("true", "--notify", "end", *TO)
    eventually(lambda: "trying again later" in server.log.read_text())
    server.stop(signal.SIGKILL)
    relay.start()
    server.start()
    assert relay.subjects(1) == ["job-1 succeeded"]
    server.admin.sh("true", "--notify", "end", *TO)
    assert relay.subjects(2) == ["job-1 succeeded", "job-2 succeeded"]


def test_the_relay_gets_its_password(make_server, folder, relay):
    def check(_server, _session, _envelope, _mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"gpus", b"s3cret"))

    relay.start(authenticator=check, auth_require_tls=False)
    relay.server.SMTP_kwargs["auth_required"] = True
    (folder / "password").write_text("s3cret\n")
    config = f'smtp_user = "gpus"\nsmtp_password_file = "{folder}/password"\n'
    make_server(config=relay.config + config).start().admin.sh("true", "--notify", "end", *TO)
    assert relay.subjects(1) == ["job-1 succeeded"]


@pytest.mark.root
def test_a_preemption_and_idleness_are_told_of(make_server, relay):
    admin = lend(make_server(cards=ONE_CARD, config=relay.start().config).start().admin)
    borrower = start(admin, WORK, *GUEST, "--notify", "preempt", *TO)
    admin.out("user", "set", *TO)
    admin.out("project", "set", "default", "--idle-time", "1s")
    idler = admin.submit("sleep 999")
    assert relay.subjects(2) == [f"{borrower} is being paused", f"{idler} is idle"]


def test_the_hosts_sendmail_gets_the_mail(make_server, folder):
    sendmail = folder / "sendmail"
    sendmail.write_text(
        f'#!/bin/sh\n{{ echo "$@"; cat; }} > {folder}/new; mv {folder}/new {folder}/sent'
    )
    sendmail.chmod(0o755)
    config = f'[notifications]\nsendmail = "{sendmail}"\nfrom = "gpus@example.org"'
    make_server(config=config).start().admin.sh("true", "--notify", "end", *TO)
    eventually((folder / "sent").exists)
    arguments, mail = (folder / "sent").read_text().split("\n", 1)
    assert arguments == "-i -f gpus@example.org -- ada@example.org"
    assert email.message_from_string(mail)["Subject"] == "[Tranche] job-1 succeeded"


def test_only_a_webhook_that_the_operator_allows_is_posted_to(make_server, webhook):
    url, posts = webhook
    config = f'[notifications]\nsendmail = "none"\nwebhooks = ["{url}/hooks/"]'
    user = make_server(config=config).start().admin
    run = ("run", "--notify", "end", "--notify-to")
    for other in (f"{url}/admin", f"{url}/hooks/../admin", f"{url}/hooks/%2e%2e/admin"):
        assert user.refusal(*run, other, "--", "true", status=125) == "permission-denied"
    assert user.refusal(*run, "ada@example.org", "--", "true", status=125) == "invalid-state"
    user.tranche(*run, f"{url}/hooks/lab", "--", "false")
    eventually(lambda: len(posts) == 2)
    assert posts[0] == posts[1]
    path, body = posts[1]
    assert (path, body["job"], body["event"], body["state"]) == (
        "/hooks/lab",
        "job-1",
        "fail",
        "failed",
    )


def test_an_address_cannot_add_a_header_or_a_flag(make_server, relay):
    user = make_server(config=relay.config).start().admin
    for address in ("a@example.org\nBcc: b@example.org", "-oQ@example.org", "a@b, c@d", "ada"):
        flags = ("--notify", "end", f"--notify-to={address}")
        assert user.refusal("run", *flags, "--", "true", status=125) == "invalid-argument"
