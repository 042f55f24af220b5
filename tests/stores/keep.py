"""Keeps a store of the format that a program writes, with what it answers of it.

    sudo PYTHONPATH=tests python3 tests/stores/keep.py build/release/bin/tranche

Run it once for each new format, and never again for that one: test_backups.py has every
later release open what it wrote.
"""

import json
import sqlite3
import sys
import tempfile
from pathlib import Path

from harness import Server

MAKING = """department create lab --quota 2
project create vision --quota 1 --limit 2 --department lab --gpu-hours 100/week --max-time 1d
project add-member vision 61001 --limit 0.5
project add-member vision @61050
price set a100-40gb 3600
credits grant vision 500 --note start
token create --user 61001
access-key create --user 61001
run --project vision --gpu-memory 4GiB --name first -- true
run --array 0-1 --gpus 0 --detach -- true
wait array-2
instance create dev --stopped
price set a100-40gb 0
gpu allocate --project vision --model a100-40gb --gpu-memory 8GiB
node drain demo --card 1 --reason fan"""
# What does not change with the day on which it is asked.
ASKING = {
    "ps --all": None,
    "project list": [
        "name",
        "quota",
        "limit",
        "members",
        "credits",
        "department",
        "max_time_seconds",
    ],
    "department list": ["name", "quota", "projects"],
    "credits ledger --project vision": None,
    "price list --all": None,
    "token list": None,
    "access-key list": None,
    "instance list": None,
    "gpu list": None,
    # Its summary is worded when it is read, and is not stored.
    "audit": ["number", "at", "user", "action", "target", "details", "changed"],
}

with tempfile.TemporaryDirectory() as folder:
    server = Server(Path(sys.argv[1]).resolve(), Path(folder)).start()
    server.admin.options["cwd"] = server.admin.env["HOME"] = "/"
    for line in MAKING.splitlines():
        server.admin.out(*line.split())
    answers = {
        command: [
            {key: row[key] for key in keys or row} for row in server.admin.json(*command.split())
        ]
        for command, keys in ASKING.items()
    }
    server.stop()
    store = sqlite3.connect(server.state / "tranche.db")
    marks = {
        name: store.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    }
    kept = Path(__file__).with_name(f"format-{marks['user_version']}.sql")
    with kept.open("x") as dump:
        print(
            *(f"PRAGMA {name} = {value};" for name, value in marks.items()),
            *store.iterdump(),
            sep="\n",
            file=dump,
        )
    lines = (f"{json.dumps(command)}: {json.dumps(answer)}" for command, answer in answers.items())
    kept.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
