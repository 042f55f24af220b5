import csv
import datetime
import http.server
import json
import signal
import sqlite3
import threading
import zoneinfo
from decimal import Decimal

import pytest
from harness import ADA, User, eventually, request
from outscale import Client
from pauses import WORK, goes_on, start

MODEL = "nvidia-a100-40gb"


@pytest.fixture
def priced(admin):
    """A credit a second, for a whole card."""
    admin.out("price", "set", "A100-40GB", "3600")
    return admin


def balance(user, project="default"):
    return Decimal(user.json("project", "show", project)["credits"])


def charges(user):
    return [entry for entry in user.json("credits", "ledger") if entry["kind"] == "charge"]


def test_an_array_is_told_the_price_of_the_dearest_card_that_a_task_may_get(make_server):
    cards = "cards = [{model = 'nvidia-a100-40gb'}, {model = 'nvidia-h100-80gb'}]"
    admin = make_server(cards=cards).start().admin
    admin.out("price", "set", "nvidia-a100-40gb", "2")
    admin.out("price", "set", "nvidia-h100-80gb", "5")
    told = admin.tranche("run", "--detach", "--array", "1-2", "--", "sleep", "999").stderr
    assert sorted(job["credits_per_hour"] for job in admin.json("ps")) == ["2", "5"]
    assert 'each task costs project "default" up to 5 credits an hour' in told
    assert "each task up to 5 credits an hour" in admin.out("show", "array-1")


@pytest.mark.needs("own_server")
def test_c2_the_price_is_shown_and_the_charge_posted_before_run_returns(priced, ada):
    assert priced.json("project", "show", "default")["credits"] is None
    priced.out("credits", "grant", "default", "1000000.5", "--note", "term one")
    done = ada.tranche("run", "--gpu-memory", "10GiB", "--", "sleep", "1")
    assert "900 credits an hour" in done.stderr
    (charge,) = charges(ada)
    assert charge["seconds"] >= 2
    assert Decimal(charge["amount"]) == -Decimal(charge["seconds"]) / 4
    assert balance(ada) == Decimal("1000000.5") + Decimal(charge["amount"])
    assert ada.tranche("run", "--gpus", "0", "--", "true").stderr == ""
    assert len(charges(ada)) == 1
    assert "term one" in ada.out("credits", "ledger")


def test_c2_the_ledger_outlives_crashes_and_cannot_be_changed(server, priced):
    priced.out("credits", "grant", "default", "100000")
    job = start(priced)
    for _ in range(3):
        goes_on(priced, job)
        server.stop(signal.SIGKILL)
        server.start()
    priced.out("cancel", job)
    seconds = sum(charge["seconds"] for charge in charges(priced))
    assert -0.1 < seconds - priced.json("show", job)["elapsed_seconds"] < 1.1
    assert balance(priced) == 100000 - seconds
    store = sqlite3.connect(server.state / "tranche.db")
    for statement in ("DELETE FROM ledger", "UPDATE ledger SET amount = 0"):
        with pytest.raises(sqlite3.IntegrityError):
            store.execute(statement)
    store.close()


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_c3_at_zero_work_is_paused_or_ended_and_new_work_is_refused(priced, ada):
    pausing = start(ada)
    ending = ada.start("run", "--no-pause", "--", "sleep", "999")
    eventually(lambda: [job["state"] for job in ada.json("ps")] == ["running"] * 2)
    priced.out("credits", "grant", "default", "3")
    assert "run out of credits" in ending.communicate()[1]
    assert ending.returncode == 128 + signal.SIGTERM
    eventually(lambda: ada.state_of(pausing) == "suspended")
    assert ada.json("why", pausing)["reason"] == "insufficient-credits"
    assert ada.refusal("run", "--", "true", status=125) == "insufficient-credits"
    for words in (
        ["resume", pausing],
        ["gpu", "allocate", "--model", MODEL],
        ["instance", "create", "dev", "--size", "a100-40gb.1of4"],
    ):
        assert ada.refusal(*words) == "insufficient-credits"
    assert ada.sh("echo free", "--gpus", "0") == "free\n"
    assert "has run out of credits" in ada.out("status")
    priced.out("credits", "grant", "default", "1000")
    goes_on(ada, pausing)
    assert ada.json("show", pausing)["attempt"] == 1
    assert "within 1h" in ada.json("show", pausing)["notice"]


@pytest.mark.root
def test_c3_an_instance_keeps_its_files_and_pays_less_while_it_is_stopped(priced, ada):
    priced.out("price", "set", "a100-40gb.1of4", "7200", "--reserved", "36")
    made = ada.out("instance", "create", "dev", "--size", "a100-40gb.1of4")
    assert "7200 credits an hour while it runs, and 36" in made
    ada.inside("dev", "echo kept > ~/file")
    ada.instance("stop", "dev")
    assert ada.json("project", "show", "default")["credits_per_hour"] == "36"
    eventually(lambda: ada.json("usage")[0]["reserved_gpu_hours"])
    ada.instance("start", "dev")
    assert {(each["reserved"], each["credits_per_hour"]) for each in charges(ada)} == {
        (False, "7200"),
        (True, "36"),
    }
    priced.out("credits", "grant", "default", "1")
    eventually(lambda: ada.instance("show", "dev")["state"] == "suspended")
    assert ada.refusal("instance", "exec", "dev", "true", status=125) == "insufficient-credits"
    ada.instance("resize", "dev", "--size", "cpu", "--restart")
    assert ada.inside("dev", "cat ~/file") == "kept\n"


def test_q3_hours_turn_at_midnight_in_the_configured_zone(make_server):
    # One in which it is about noon, so that the day does not turn under the test.
    zone = f"Etc/GMT{datetime.datetime.now(datetime.timezone.utc).hour - 12:+}"
    admin = make_server(config=f'[billing]\ntime_zone = "{zone}"').start().admin
    budget = admin.json("project", "set", "default", "--gpu-hours", "0.001/day")["gpu_hours"]
    turn = datetime.datetime.fromisoformat(budget["turns_at"]).astimezone(zoneinfo.ZoneInfo(zone))
    assert turn.time() == datetime.time()
    assert admin.tranche("run", "--gpus", "2", "--no-pause", "--", "sleep", "99").returncode == 143
    assert admin.refusal("run", "--", "true", status=125) == "quota-exceeded"
    assert "0.001 GPU-hours for the day" in admin.message
    assert admin.json("usage")[0]["day"] == str(turn.date() - datetime.timedelta(1))
    admin.out("project", "set", "default", "--gpu-hours", "none")
    admin.out("run", "--", "true")
    assert admin.refusal("project", "set", "default", "--gpu-hours", "5") == "invalid-argument"


def test_c3_the_webhook_is_tried_until_it_takes_a_notice(make_server):
    posted = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(posted) == 1 else 204)
            self.end_headers()

    hook = http.server.HTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{hook.server_port}/secret"
    server = make_server(config=f'[billing]\nwebhook = "{url}"').start()
    server.admin.out("price", "set", MODEL, "3600")
    server.admin.out("credits", "grant", "default", "2")
    server.admin.submit("sleep 999", "--no-pause")
    eventually(lambda: "did not take" in server.log.read_text())
    assert "secret" not in server.log.read_text()
    server.stop(signal.SIGKILL)
    server.start()
    eventually(lambda: len(posted) == 3)
    hook.shutdown()
    assert [each["event"] for each in posted] == ["credits-low", "credits-low", "credits-spent"]
    assert posted[0] == posted[1]
    assert (posted[0]["seconds_left"], posted[0]["project"]) == (2, "default")


def test_prices_have_dates_and_bad_ones_are_refused(priced):
    priced.out("price", "set", MODEL, "1.5", "--from", "2999/1/2")
    assert [(each["credits_per_hour"], each["state"]) for each in priced.json("price", "list")] == [
        ("3600", "current"),
        ("1.5", "scheduled"),
    ]
    sizes = {size["name"]: size["credits_per_hour"] for size in priced.json("sizes")}
    assert (sizes["cpu"], sizes["a100-40gb.x2"]) == ("0", "7200")
    for words in (
        ["abacus", "1"],
        ["tinav5.c4r8p2", "1"],
        [MODEL, "1,5"],
        [MODEL, "1000001"],
        [MODEL, "1", "--reserved", "2"],
        [MODEL, "1", "--from", "2020-01-01"],
        [MODEL, "1", "--from", "01/02/2999"],
    ):
        assert priced.refusal("price", "set", *words) == "invalid-argument"
    priced.out("price", "set", "a100-40gb.1of8", "1")
    for flags, rate in (([], "1"), (["--gpu-compute", "100"], "3600")):
        job = priced.json("run", "--size", "a100-40gb.1of8", *flags, "--", "true")
        assert job["credits_per_hour"] == rate
    priced.out("price", "set", MODEL, "none")
    assert priced.tranche("run", "--", "true").stderr == ""


@pytest.mark.needs("own_server")
def test_an_account_is_corrected_and_closed_by_entries(admin):
    admin.out("project", "create", "p")
    assert admin.refusal("credits", "revoke", "p", "1") == "invalid-state"
    assert "for want of a price" in admin.out("credits", "grant", "p", "10")
    assert admin.refusal("credits", "revoke", "p", "11") == "insufficient-credits"
    assert admin.json("credits", "revoke", "p", "0.000001")["credits"] == "9.999999"
    assert admin.json("credits", "close", "p")["credits"] is None
    request(admin.server, "POST", "/v1/projects/p/credits/grant", {"amount": 0.00001})
    admin.out("project", "delete", "p")
    assert admin.json("project", "create", "p")["credits"] is None
    amounts = [entry["amount"] for entry in admin.json("credits", "ledger", "--project", "p")]
    assert amounts == ["-0.00001", "0.00001", "-9.999999", "-0.000001", "10"]


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_members_see_their_own_books_and_change_none(priced, ada, bob):
    priced.out("project", "create", "p", "--quota", "1")
    priced.out("project", "add-member", "p", str(ADA))
    ada.out("run", "--", "true")
    assert [row["project"] for row in ada.json("usage")] == ["p"]
    assert bob.json("usage") == bob.json("credits", "ledger") == []
    for words in (
        ["usage", "--project", "p"],
        ["credits", "ledger", "--project", "p"],
        ["credits", "grant", "default", "1"],
        ["credits", "close", "default"],
        ["price", "set", MODEL, "0"],
        ["audit"],
    ):
        assert bob.refusal(*words) == "permission-denied"


def test_usage_agrees_in_each_form_and_names_stay_text(server, priced):
    job = start(priced, WORK, "--gpu-memory", "20GiB")
    eventually(lambda: [row for row in priced.json("usage") if row["busy_percent"]])
    priced.out("cancel", job)
    (row,) = priced.json("usage")
    assert row["used_gpu_hours"] > 0
    assert Decimal(row["credits"]) == -sum(Decimal(each["amount"]) for each in charges(priced))
    assert row["gpu_hours"] == pytest.approx(float(row["credits"]) / 3600, abs=1e-6)
    assert priced.json("usage", "--by", "model")[0]["user"] is None
    assert priced.json("usage", "--from", "2020-01-01", "--to", "2020-12-31") == []
    assert priced.refusal("usage", "--project", "Default") == "not-found"
    assert "Write it as default" in priced.message
    assert priced.refusal("usage", "--by", "moon") == "invalid-argument"
    assert (
        priced.refusal("usage", "--from", "2021-01-02", "--to", "2021-01-01") == "invalid-argument"
    )

    # As the machine's directory of users might call somebody.
    store = sqlite3.connect(server.state / "tranche.db")
    with store:
        store.execute("UPDATE usage SET owner = ?", ['=cmd("a,b")\x1b[2J'])
    store.close()
    (cells,) = csv.DictReader(priced.out("usage", "--csv").splitlines())
    assert cells["user"].startswith('\'=cmd("a,b")')
    assert (cells["credits"], cells["model"]) == (row["credits"], MODEL)
    assert "\x1b" not in priced.out("usage") + cells["user"]


def test_outscale_reads_the_same_consumption(cloud):
    cloud.admin.out("price", "set", "p100", "7200")
    api = Client(cloud, cloud.admin)
    gpu = api.create_gpu()
    eventually(lambda: cloud.admin.json("usage"))
    api("DeleteFlexibleGpu", FlexibleGpuId=gpu)
    period = {"FromDate": "2020-01-01T00:00:00.000Z", "ToDate": "2999-01-01"}
    answer = api("ReadConsumptionAccount", **period, ShowPrice=True, ShowResourceDetails=True)
    (entry,) = answer["ConsumptionEntries"]
    assert (entry["ResourceId"], entry["Type"]) == (gpu, "Gpu:allocate:nvidia-p100")
    assert entry["Price"] == sum(float(row["credits"]) for row in cloud.admin.json("usage"))
    assert entry["UnitPrice"] == pytest.approx(3600)
    assert "Price" not in api("ReadConsumptionAccount", **period)["ConsumptionEntries"][0]
    for end in ("2020-01-01", "2999-01-01T12:00:00Z"):
        assert api.refusal("ReadConsumptionAccount", **{**period, "ToDate": end}) == (400, "4047")
    assert cloud.admin.json("audit")[0]["action"] == "DeleteFlexibleGpu"


@pytest.mark.root
def test_the_audit_log_says_in_a_sentence_what_was_done(server, admin):
    admin.out("credits", "grant", "default", "5", "--note", "é" * 600)
    admin.out("project", "add-member", "default", "@oidc:cn=ml", "--role", "manager")
    admin.out("node", "drain", "demo", "--card", "1", "--reason", "errors on card=5")
    body = {"command": ["true"], "gpus": 0}
    request(server, "POST", "/v1/jobs?changed=nothing", body)
    said = [each["summary"].partition(" ")[2] for each in reversed(admin.json("audit"))]
    assert said[0].startswith("granted 5 credits to default (note: ééé")
    assert said[1:3] == [
        "made @oidc:cn=ml a member of default (role=manager).",
        "drained demo (card=1 reason=errors on card=5).",
    ]
    assert said[-1] == "submitted job-1 (changed=nothing; gpus: 0)."


def test_the_audit_log_has_what_was_changed_and_no_secret(server, admin, ada):
    admin.out("project", "set", "default", "--limit", "2")
    assert ada.refusal("project", "create", "mine") == "permission-denied"
    token = ada.json("token", "create")["token"]
    job = ada.submit("sleep 999 # password", "--gpus", "0")
    User(server, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token).out("cancel", job)
    server.restart()
    log = admin.json("audit")
    assert [(deed["user"], deed["action"]) for deed in reversed(log)] == [
        ("root", "updateProject"),
        (str(ADA), "createToken"),
        (str(ADA), "createJob"),
        (str(ADA), "cancelJob"),
    ]
    assert (log[0]["changed"], json.loads(log[-1]["details"])) == ([job], {"limit": "2"})
    assert token not in str(log)
    assert "password" not in admin.out("audit")
    assert admin.json("audit", "--before", str(log[0]["number"]), "--limit", "1") == [log[1]]
