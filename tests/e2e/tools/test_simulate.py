"""`tranche simulate`, on traces small enough to work out by hand."""

import csv
import io
import json
import os
import random
import subprocess
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from harness import PATIENCE

NODES = """sn,cpu_milli,memory_mib,gpu,model
small,16000,65536,2,T4
large,64000,262144,4,V100
"""
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec
half,1000,1024,1,500,T4
other-half,1000,1024,1,500,T4|P100
four,8000,1024,4,1000,
two,1000,1024,2,1000,
"""
# `a` borrows all 4 GPUs for 10 hours, and after one of them `b` wants 2 for an hour.
PHILLY = """timestamp,duration,num_gpus,gpu_time,cluster
2017-10-21 01:00:00,3600.0,2,7200.0,b
2017-10-21 00:00:00,36000.0,2,72000.0,a
2017-10-21 00:00:00,36000.0,2,72000.0,a
"""
SACCT = """JobID|JobName|Account|User|Submit|Start|Elapsed|Timelimit|AllocTRES
1|say "hi|a|ann|2017-10-21T00:00:00|2017-10-21T00:00:09|10:00:00|UNLIMITED|cpu=8,gres/gpu=2
1.batch|batch|a||2017-10-21T00:00:09|2017-10-21T00:00:09|10:00:00||cpu=8,gres/gpu=2
2_0|fit|a|ann|2017-10-21T00:00:00|2017-10-21T00:00:09|10:00:00|1-00:00:00|gres/gpu:v100=2,gres/gpu=2
3|fit|b|bo|2017-10-21T01:00:00|2017-10-21T05:00:00|01:00:00|02:00:00|cpu=1,gres/gpu:v100=2
4|no gpu|b|bo|2017-10-21T01:00:00|2017-10-21T01:00:00|01:00:00|02:00:00|cpu=1,mem=4G
5|pending|b|bo|2017-10-21T01:00:00|Unknown|00:00:00|02:00:00|
"""
PLAN = "project,quota,limit\na,2,4\nb,2,4\n"
FIGURES = ("jobs", "mean_wait_seconds", "evictions", "gpu_hours", "gpu_hours_lost")


@pytest.fixture
def user(make_server):
    """With no server running."""
    return make_server().admin


def saved(user, **texts):
    """Flags that name files with those texts."""
    for name, text in texts.items():
        (user.options["cwd"] / f"{name}.csv").write_bytes(text.encode())
    return [f"--{name}={name}.csv" for name in texts]


def read(user, name):
    return (user.options["cwd"] / name).read_text()


def pack(user, *flags, nodes=NODES, pods=PODS):
    return ["simulate", "pack", *saved(user, nodes=nodes, pods=pods), *flags]


def replay(user, *flags, jobs=PHILLY, projects=PLAN):
    return ["simulate", "replay", "--gpus", "4", *saved(user, jobs=jobs, projects=projects), *flags]


def figures(user, *flags, **texts):
    result = user.json(*replay(user, *flags, **texts))
    return [result[key] for key in FIGURES]


def as_a_spreadsheet_saves(text, separator, was=","):
    out = io.StringIO()
    rows = [line.split(was) for line in text.splitlines()]
    empty = [""] * len(rows[0])
    header = [name.upper() for name in rows[0]]
    csv.writer(out, delimiter=separator).writerows(
        [["Jobs of October", *empty[1:]], empty, header, *rows[1:], empty]
    )
    return "\ufeff" + out.getvalue()


@pytest.mark.parametrize("policy", ["tranche", "fgd", "best-fit"])
def test_pack_places_what_fits_and_lists_where(user, policy):
    result = user.json(*pack(user, "--policy", policy, "--placements", "out.csv"))
    assert [result[key] for key in ("placed", "refused", "allocation_percent")] == [3, 1, 83.3333]
    assert read(user, "out.csv") == (
        "pod,node,gpus\nhalf,small,0\nother-half,small,0\nfour,large,0|1|2|3\ntwo,,\n"
    )


@pytest.mark.parametrize("policy", ["tranche", "fgd", "best-fit"])
def test_pack_overfills_nothing_and_refuses_only_what_fits_nowhere(user, policy):
    draw = random.Random(1)
    nodes = {f"n{n}": (draw.choice([8, 32, 96]), draw.choice([1, 2, 8])) for n in range(30)}
    pods = [
        (draw.randint(1, 12), *draw.choice([(0, 0), (1, draw.randint(1, 1000)), (2, 1000)]))
        for _ in range(400)
    ]
    texts = {
        "nodes": "sn,cpu_milli,memory_mib,gpu,model\n"
        + "".join(f"{name},{cpus}000,9999,{gpus},A\n" for name, (cpus, gpus) in nodes.items()),
        "pods": "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
        + "".join(f"p,{cpus}000,1,{count},{part}\n" for cpus, count, part in pods),
    }
    user.out(*pack(user, "--policy", policy, "--placements", "out.csv", **texts))

    used = Counter()

    def cards_with_room(node, part):
        return {str(card) for card in range(nodes[node][1]) if used[node, str(card)] + part <= 1000}

    rows = list(csv.DictReader(io.StringIO(read(user, "out.csv"))))
    for (cpus, count, part), row in zip(pods, rows, strict=True):
        fitting = [
            node
            for node in nodes
            if used[node] + cpus <= nodes[node][0] and len(cards_with_room(node, part)) >= count
        ]
        assert row["node"] in (fitting or [""])
        if fitting:
            cards = set(row["gpus"].split("|")) - {""}
            assert len(cards & cards_with_room(row["node"], part)) == count
            used.update({row["node"]: cpus, **{(row["node"], card): part for card in cards}})
    assert 0 < sum(not row["node"] for row in rows) < len(rows)


def test_a_seed_gives_the_same_inflated_run(user):
    def placements(seed):
        user.out(*pack(user, "--inflate", "900", "--seed", seed, "--placements", "out.csv"))
        return read(user, "out.csv")

    assert placements("1") == placements("1") != placements("2")


def test_replay_with_lending_and_with_hard_quotas(user):
    # One job of `a` is evicted after an hour and waits one; or else it waits ten for the other.
    assert figures(user, "--no-pause") == [3, 3600 / 3, 1, 42, 2]
    assert figures(user, "--no-lend") == [3, 36000 / 3, 0, 42, 0]


def test_a_paused_borrower_loses_only_the_time_of_its_copies(user):
    # Two cards of 40 GiB go out at 0.63 s a GiB, while `b` waits too, and come back at 0.3.
    out, back = 80 * 0.63, 80 * 0.3
    expected = [3, (out + out + 3600 + back) / 3, 1, 42, 2 * (out + back) / 3600]
    assert figures(user) == pytest.approx(expected, abs=1e-3)
    result = user.json(*replay(user))
    assert result["pauses"] == 1
    assert {it["name"]: [it[key] for key in FIGURES] for it in result["alternatives"]} == {
        "hard quotas": figures(user, "--no-lend"),
        "ending borrowers": figures(user, "--no-pause"),
    }
    text = user.out(*replay(user, "--report", "out.html"))
    assert all("ending borrowers" in each for each in (text, read(user, "out.html")))
    assert user.json(*replay(user, "--no-compare"))["alternatives"] == []


@pytest.mark.parametrize("flags", [("--node-memory", "64GiB"), ("--pause-up-to", "1")])
def test_one_that_cannot_be_paused_is_ended_and_goes_on_from_its_checkpoint(user, flags):
    assert figures(user, *flags) == figures(user, "--no-pause")
    assert figures(user, *flags, "--checkpoint-every", "45m")[-1] == 2 * 0.25


def jobs_of(*rows, more=""):
    """Each row is the hour of its submission, its hours, its GPUs and its tenant."""
    return f"timestamp,duration,num_gpus,cluster{more}\n" + "".join(
        f"2017-10-21 {at:02}:00:00,{hours * 3600},{','.join(map(str, rest))}\n"
        for at, hours, *rest in rows
    )


def mean_hours(user, jobs, *flags):
    return user.json(*replay(user, *flags, jobs=jobs))["mean_wait_seconds"] / 3600


def test_a_paused_job_waits_for_its_own_cards_unless_it_can_move(user):
    jobs = jobs_of((0, 3, 2, "a"), (1, 9, 2, "a"), (2, 10, 2, "b"))
    assert mean_hours(user, jobs) == pytest.approx(10 / 3, abs=0.02)
    assert mean_hours(user, jobs, "--move-paused") == pytest.approx(1 / 3, abs=0.02)


def test_a_gang_starts_all_at_once_and_is_ended_as_a_whole(user):
    assert mean_hours(user, jobs_of((0, 2, 1, "a"), (1, 1, 4, "a")), "--node-gpus", "2") == 1 / 2
    jobs = jobs_of((0, 2, 4, "a"), (1, 1, 1, "b"))
    assert figures(user, "--node-gpus", "2", jobs=jobs) == [2, 3600 / 2, 1, 9, 4]


def test_shares_fit_a_card_together_and_cpus_and_memory_count(user):
    assert mean_hours(user, jobs_of(*[(0, 1, 0.5, "a")] * 8)) == 0
    assert mean_hours(user, jobs_of(*[(0, 1, 0.5, "a")] * 9)) == pytest.approx(1 / 9)
    for column, amount, flag in (("cpus", 30, "64"), ("memory_gib", 300, "600GiB")):
        jobs = jobs_of(*[(0, 1, 1, "a", amount)] * 2, more=f",{column}")
        assert mean_hours(user, jobs) == 1 / 2
        assert "--node-cpus" in user.json(*replay(user, jobs=jobs))["warnings"][-1]
        assert mean_hours(user, jobs, f"--node-{column.removesuffix('_gib')}", flag) == 0


@pytest.mark.parametrize(
    ("tres", "flags", "gpu_hours", "gangs"),
    [
        ("gres/gpu=1,gres/gpu:a100_3g.20gb=1", (), 0.428, 0),
        ("gres/mps=25,mem=4000", (), 0.25, 0),
        ("gres/shard=2", ("--shards-per-gpu", "8"), 0.25, 0),
        ("node=2,gres/gpu=2,mem=1.5G", (), 2, 1),
    ],
)
def test_slurms_shares_and_nodes_are_read(user, tres, flags, gpu_hours, gangs):
    jobs = f"Account|Submit|Elapsed|AllocTRES\na|2017-10-21T00:00:00|01:00:00|{tres}\n"
    result = user.json(*replay(user, *flags, jobs=jobs))
    assert (result["gpu_hours"], result["split"]) == (gpu_hours, gangs)


def test_an_account_is_one_in_any_letter_case(user):
    jobs = SACCT.replace("|fit|a|", "|fit|A|")
    result = user.json(*replay(user, jobs=jobs, projects=PLAN.replace("b,", "B,")))
    assert result == user.json(*replay(user, jobs=SACCT))


@pytest.mark.parametrize(
    ("job", "step"), [("1.0", "1.batch"), ("1", "1.0"), ("1.0", "1.0"), ("1", "1"), ("1.0", "1.1")]
)
def test_a_job_id_that_a_spreadsheet_made_a_number_is_still_a_job(user, job, step):
    jobs = SACCT.replace("\n1|", f"\n{job}|").replace("1.batch", step).replace("\n3|", "\n3.0|")
    assert figures(user, jobs=jobs) == figures(user)


@pytest.mark.parametrize("seed", range(6))
def test_a_long_queue_gives_the_same_result_as_when_the_scheduler_sees_all_of_it(user, seed):
    draw = random.Random(seed)
    rows = ["Account|User|Submit|ElapsedRaw|Timelimit|AllocTRES"]
    for _ in range(600):
        tres = draw.choice([*["gres/gpu=1"] * 4, "gres/mps=30", "gres/gpu=1,cpu=30"])
        if draw.random() < 0.3:
            tres = f"gres/gpu={draw.choice([2, 3, 4, 6, 8])}"
        limit = draw.choice(["", "", "01:00:00", "05:00:00"]) if seed % 2 else ""
        at = f"2017-10-21T{draw.randrange(24):02}:{draw.randrange(60):02}:00"
        who = f"{draw.choice('aabcd')}|{draw.choice('xxy')}"
        rows.append(f"{who}|{at}|{draw.randrange(1, 9000)}|{limit}|{tres}")
    plan = "project,quota,limit,department\na,6,none,\nb,3,10,\nc,2,none,both\nd,1,8,both\n"
    files = saved(user, jobs="\n".join(rows), projects=plan + f",,{9 if seed > 2 else ''},both\n")
    command = ["simulate", "replay", "--gpus", "16", "--node-gpus", "4", *files]
    result = user.json(*command)
    assert result == user.json(*command, "--queue-depth", "1000")
    assert result["pauses"] > 0
    assert result["mean_wait_seconds"] > 3600
    assert result["allocation_percent"] <= 100


def test_sacct_reads_as_the_same_jobs(user):
    assert figures(user, jobs=SACCT) == figures(user)
    assert user.json(*replay(user, jobs=SACCT))["left_out"] == 2


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_files_read_the_same_as_a_spreadsheet_saves_them(user, separator):
    plan = as_a_spreadsheet_saves(PLAN, separator)
    for jobs in (
        as_a_spreadsheet_saves(PHILLY, separator),
        as_a_spreadsheet_saves(SACCT, separator, was="|"),
    ):
        assert figures(user, jobs=jobs, projects=plan) == figures(user)


@pytest.mark.parametrize(
    "date", ["21/10/2017", "10/21/17", "21.10.2017", "2017/10/21", "21-Oct-17"]
)
def test_dates_read_in_any_spelling(user, date):
    assert user.json(*replay(user, jobs=PHILLY.replace("2017-10-21", date))) == user.json(
        *replay(user)
    )


def test_a_date_that_could_be_either_is_asked_about(user):
    jobs = PHILLY.replace("2017-10-21", "01/02/2017")
    assert user.refusal(*replay(user, jobs=jobs)) == "invalid-argument"
    assert "--date-order" in user.message
    assert user.json(*replay(user, "--date-order", "dmy", jobs=jobs))["from"][:10] == "2017-02-01"


@pytest.mark.parametrize(
    ("command", "texts", "place"),
    [
        (pack, {"pods": PODS.replace("8000", "many")}, "pods.csv:4: column 2 (cpu_milli)"),
        (pack, {"pods": PODS.replace("1,500,T4\n", "1,1001,T4\n")}, "pods.csv:2: column 5"),
        (pack, {"pods": PODS + "short,1\n"}, "pods.csv:6: column 3"),
        (pack, {"nodes": NODES.replace(",4,", ",-4,")}, "nodes.csv:3: column 4 (gpu)"),
        (pack, {"nodes": NODES.replace("model", "kind")}, "nodes.csv:1: the header has no column"),
        (replay, {"jobs": PHILLY.replace("3600.0", "nan")}, "jobs.csv:2: column 2 (duration)"),
        (replay, {"jobs": "\n\n" + PHILLY.replace("21 01", "32 01")}, "jobs.csv:4: column 1"),
        (replay, {"jobs": PHILLY + "a,b,c,d,e,f\n"}, "jobs.csv:5: column 6"),
        (replay, {"jobs": SACCT.replace("gpu=2\n", "gpu=x\n", 1)}, "jobs.csv:2: column 9"),
        (replay, {"jobs": SACCT + "6|cut short\n"}, "jobs.csv:8: column 5 (Submit)"),
        (replay, {"projects": PLAN + "a,1,1\n"}, "projects.csv:4: column 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_refused_with_its_file_line_and_column(user, command, texts, place):
    assert user.refusal(*command(user, **texts)) == "invalid-argument"
    assert user.message.startswith(place)


def test_slips_in_a_plan_are_pointed_out(user):
    assert user.json(*replay(user))["warnings"] == []
    plan = "project,quota,limt\na,2,4\nc,9,9\n"
    warnings = user.json(*replay(user, projects=plan))["warnings"]
    assert [each.split(": ")[1] for each in warnings[:3]] == ["limt", "c", "b"]
    assert "add up to 11 GPUs" in warnings[3]


def test_no_input_is_written_over(user):
    assert user.refusal(*pack(user, "--placements", "./pods.csv")) == "invalid-argument"
    assert read(user, "pods.csv") == PODS


def test_the_report_stands_alone_and_keeps_names_as_text(user):
    name = "<script>&b"
    texts = {"jobs": PHILLY.replace(",b", f",{name}"), "projects": PLAN.replace("b,", f"{name},")}
    user.out(*replay(user, "--report", "out.html", **texts))
    page = read(user, "out.html")
    assert not any(mark in page for mark in ("<script", "<link", "src=", "url("))
    charts = [f"<svg{part.split('</svg>')[0]}</svg>" for part in page.split("<svg")[1:]]
    assert [name in "".join(ElementTree.fromstring(each).itertext()) for each in charts] == [
        True
    ] * 3


def test_a_pods_name_is_no_formula(user):
    user.out(*pack(user, "--placements", "out.csv", pods=PODS.replace("four", '"=A1,x"')))
    assert '"\'=A1,x",large' in read(user, "out.csv")


def test_progress_shows_on_a_terminal_alone(user):
    command = replay(user, "--json")
    assert user.tranche(*command).stderr == ""
    master, slave = os.openpty()
    run = user.start(*command, stdout=subprocess.PIPE, stderr=slave)
    assert json.loads(run.communicate(timeout=PATIENCE)[0])["simulated"]
    os.write(slave, b"end")
    assert b"%" in os.read(master, 4096)
    os.close(master)
    os.close(slave)
