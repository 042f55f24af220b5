"""`cp`, `run --sync`, `port-forward` and ssh, from a laptop."""

import os
import re
import signal

import pytest
from harness import ADA, PATIENCE, eventually

pytestmark = pytest.mark.needs


def sh(user, script):
    done = user.shell(f"set -e; {script}")
    assert done.returncode == 0, done.stderr
    return done.stdout


def start_job(laptop, server, script="sleep 999"):
    return laptop.submit(script, "--directory", str(server.work), "--name", "train")


def test_cp_copies_in_and_out_of_a_running_job(server, laptop, bob):
    job = start_job(laptop, server)
    sh(laptop, "mkdir -p 'my data/empty'; cd my*; head -c 9M /dev/urandom >big; ln -s /etc link")
    sh(laptop, "cd my*; echo echo ran >tool; chmod +x tool")
    assert laptop.json("cp", "my data", "train:.")["files"] == 3
    assert (server.work / "my data/big").stat().st_uid == ADA
    assert laptop.out("exec", job, "--", "sh", "-c", "'my data/tool'") == "ran\n"
    laptop.out("cp", f"{job}:my data", "back")
    sh(laptop, "diff -r --no-dereference 'my data' back")
    laptop.out("cp", "back/tool", "train:renamed")
    assert (server.work / "renamed").read_text() == "echo ran\n"

    assert laptop.refusal("cp", "train:missing", ".") == "not-found"
    assert laptop.refusal("cp", "missing", "train:.") == "not-found"
    assert laptop.refusal("cp", "back", "nobody:.") == "not-found"
    assert laptop.refusal("cp", "back", "train:/proc/x") in ("invalid-argument", "not-found")
    assert laptop.refusal("cp", "back", "other") == "invalid-argument"
    assert laptop.refusal("cp", "train:renamed", "train:other") == "invalid-argument"
    assert bob.refusal("cp", f"{job}:renamed", ".") == "permission-denied"


@pytest.mark.needs("own_server")
@pytest.mark.parametrize("is_upload", [True, False])
def test_a_copy_that_is_cut_leaves_the_old_file_and_no_half_one(server, laptop, is_upload):
    start_job(laptop, server)
    source, target = (laptop.home, server.work) if is_upload else (server.work, laptop.home)
    with (source / "huge").open("w") as sparse:
        sparse.truncate(200 << 30)
    (target / "huge").write_text("old")
    with laptop.start("cp", *(("huge", "train:.") if is_upload else ("train:huge", "."))) as copy:
        eventually(lambda: list(target.glob(".tranche-part-*")))
        copy.send_signal(signal.SIGTERM)
        assert copy.wait(PATIENCE) == 1
    eventually(lambda: not list(target.glob(".tranche-part-*")))
    assert (target / "huge").read_text() == "old"


def test_sync_sends_what_git_does_not_ignore_and_then_only_what_changed(server, laptop):
    def run(script):
        copy = ("--directory", server.work / "copy")
        done = laptop.tranche("run", "--sync", *copy, "--", "sh", "-c", script, cwd=project)
        assert done.returncode == 0, done.stderr
        return done.stdout.split(), re.search(r"sent (\d+) of (\d+)", done.stderr).groups()

    project = laptop.home / "project"
    sh(laptop, "git init -q project; cd project; mkdir src data; echo data >.gitignore")
    sh(laptop, "cd project; echo 1 >src/a; echo 2 >src/b; echo 3 >c; touch data/big; git add src")
    everything = "find . -type f ! -name .tranche-sync | sort"
    assert run(f"{everything}; echo kept >result; echo spoilt >c") == (
        ["./.gitignore", "./c", "./src/a", "./src/b"],
        ("4", "4"),
    )
    sh(laptop, "cd project; echo 4 >src/a; rm src/b")
    assert run("cat src/* c result") == (["4", "3", "kept"], ("2", "3"))
    run("echo trained >c")
    sh(laptop, "rm project/c")
    assert run("cat c")[0] == ["trained"]


def test_sync_finds_a_place_for_the_copy_and_gives_it_to_a_container(laptop, any_image):
    sh(laptop, "mkdir plain; cd plain; echo here >note; touch skipped; echo skipped >.gitignore")
    words = (
        "run",
        "--sync",
        "--image",
        any_image,
        "--",
        "sh",
        "-c",
        "ls; cat note; rm -r $PWD/.??* *",
    )
    assert laptop.out(*words, cwd=laptop.home / "plain") == "note\nhere\n"


def test_port_forward_leads_to_a_job_and_to_an_instance(server, laptop, any_image):
    (server.work / "page").write_bytes(page := os.urandom(3 << 20))
    job = start_job(
        laptop, server, "echo $TRANCHE_PORT; busybox httpd -f -p 127.0.0.1:$TRANCHE_PORT"
    )
    serve = "echo inside >/tmp/page; httpd -f -p 80 -h /tmp"
    laptop.instance("create", "dev", "--image", any_image, "--", "sh", "-c", serve)
    fetch = ("curl", "-s", "http://127.0.0.1:8080/page")
    for name, port, body in (("train", laptop.first_line(job), page), ("dev", 80, b"inside\n")):
        with laptop.start("port-forward", name, f"8080:{port}", ":1") as forward:
            try:
                assert "127.0.0.1:8080" in forward.stdout.readline()
                assert eventually(lambda: laptop.call(*fetch, text=False, input=b"").stdout) == body
                assert server.admin.call(*fetch).returncode != 0
                closed = re.search(r"127.0.0.1:\d+", forward.stdout.readline())[0]
                assert laptop.call("curl", "-s", closed).returncode != 0
                eventually(lambda: "on its port 1." in forward.stderr.readline())
            finally:
                forward.terminate()
    assert laptop.refusal("port-forward", "dev", "80:http") == "invalid-argument"


@pytest.mark.parametrize("in_container", [False, True])
def test_ssh_and_scp_need_no_login_on_the_server(server, laptop, any_image, in_container):
    flags = ("--image", any_image) if in_container else ("--home", server.work)
    laptop.instance("create", "dev", "--size", "a100-40gb.x1", *flags)
    assert "A100" in laptop.out(
        "instance", "ssh", "dev", "/usr/local/nvidia/bin/nvidia-smi -L || nvidia-smi -L"
    )
    assert laptop.tranche("instance", "ssh", "dev", "exit 3").returncode == 3
    assert "/dev/pts/" in laptop.out("instance", "ssh", "dev", "--", "-tt", "tty")
    sh(laptop, "tranche instance ssh-config dev >config; head -c 5M /dev/urandom >sent")
    sh(laptop, "scp -F config sent dev:copy; scp -F config dev:copy back; cmp sent back")


@pytest.mark.needs("own_server")
def test_rsync_reaches_an_instance(server, laptop):
    laptop.instance("create", "dev", "--home", server.work)
    sh(laptop, "tranche instance ssh-config dev >config; mkdir src; echo 1 >src/a")
    sh(laptop, "rsync -a -e 'ssh -F config' src dev:")
    assert (server.work / "src/a").read_text() == "1\n"
