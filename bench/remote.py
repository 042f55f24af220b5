"""A command's stream, beside ssh and kubectl exec, all on loopback.

    remote.py [start] [pipe] [keys]

Run it as root, after scripts/test. `keys` starts the development cluster.
It fails if a target is missed.
"""

import json
import os
import select
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRANCHE = str(ROOT / "build/release/bin/tranche")
Command = list[str]
GIB = 1 << 30


@dataclass
class Rig:
    folder: Path
    server_pid: int
    on_socket: Command
    over_https: Command
    ssh: Command


def output_of(*command: str | Path, text_in: str = "") -> str:
    return subprocess.run(command, input=text_in, capture_output=True, text=True, check=True).stdout


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: Command, port: int) -> Iterator[int]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as trial:
                    if trial.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield process.pid
        finally:
            process.terminate()


def start_ssh(folder: Path, stack: ExitStack) -> Command:
    """With OpenSSH's own choice of cipher. Its account is in a private copy of /etc/passwd."""
    port, key = free_port(), folder / "ssh-key"
    output_of("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key)
    (folder / "passwd").write_text("root:*:0:0::/:/bin/sh\nsshd:*:65533:65534::/:/bin/false\n")
    sshd = shutil.which("sshd", path=f"/usr/sbin:{ROOT}/build/release/lib/tranche")
    script = f"mount --bind {folder}/passwd /etc/passwd; "
    script += "mount -t tmpfs none /run; mkdir -m 755 /run/sshd; "
    script += f"exec {sshd} -D -f /dev/null -h {key} -oListenAddress=127.0.0.1:{port} "
    script += f"-oAuthorizedKeysFile={key}.pub -oStrictModes=no"
    stack.enter_context(serving(["unshare", "--mount", "sh", "-ec", script], port))
    options = "-F none -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR"
    return ["ssh", *options.split(), "-i", str(key), "-p", str(port), "root@127.0.0.1"]


def start_rig(folder: Path, stack: ExitStack) -> Rig:
    certificate, key, port = folder / "certificate.pem", folder / "key.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    request += " -addext subjectAltName=IP:127.0.0.1"
    output_of(*request.split(), "-out", certificate, "-keyout", key)
    (folder / "config.toml").write_text(f'tls.certificate = "{certificate}"\ntls.key = "{key}"\n')
    serve = f"serve --demo --state-dir {folder}/state --config {folder}/config.toml"
    pid = stack.enter_context(
        serving([TRANCHE, *serve.split(), "--listen", f"127.0.0.1:{port}"], port)
    )
    on_socket = [TRANCHE, "--server", f"unix:{folder}/state/tranche.sock"]
    token = json.loads(output_of(*on_socket, "token", "create", "--user", "61001", "--json"))[
        "token"
    ]
    os.environ["XDG_CONFIG_HOME"] = str(folder)
    login = ("login", f"https://127.0.0.1:{port}", "--token", "--name", "bench")
    output_of("env", f"SSL_CERT_FILE={certificate}", TRANCHE, *login, text_in=token)
    return Rig(folder, pid, on_socket, [TRANCHE, "--server", "bench"], start_ssh(folder, stack))


def medians(rounds: int, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns."""
    taken = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*taken, strict=True)), strict=True))


def timer(command: Command, expected: str = "") -> Callable[[], float]:
    def seconds() -> float:
        began = time.perf_counter()
        printed = output_of(*command)
        assert printed.strip() == expected, printed
        return time.perf_counter() - began

    return seconds


def verdict(target: str, is_met: bool) -> bool:
    print(f"  {'met' if is_met else 'MISSED'}: {target}")
    return is_met


def start(rig: Rig) -> bool:
    true = ["run", "--", "true"]
    took = medians(
        100,
        {
            "socket": timer([*rig.on_socket, *true]),
            "HTTPS": timer([*rig.over_https, *true]),
            "ssh": timer([*rig.ssh, "true"]),
        },
    )
    print(
        "`true`, median of 100:",
        ", ".join(f"{name} {it * 1000:.1f} ms" for name, it in took.items()),
    )
    return verdict("HTTPS within 1.5 times the socket", took["HTTPS"] <= 1.5 * took["socket"])


def peak_mib(rig: Rig, size: int) -> float:
    """Of the client, when that much goes there and back."""
    with subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE) as source:
        command = [*rig.over_https, "run", "--", "cat"]
        client = subprocess.Popen(
            command, stdin=source.stdout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        return int(os.wait4(client.pid, 0)[2].ru_maxrss) / 1024


def pipe(rig: Rig) -> bool:
    source, met = f"head -c {GIB} /dev/zero", True
    doors = {"HTTPS": shlex.join([*rig.over_https, "run", "--"]), "ssh": shlex.join(rig.ssh)}
    for way, script in (
        ("in", "{source} | {door} wc -c"),
        ("out", "{door} {source} | wc -c"),
        ("in and out", "{source} | {door} cat | wc -c"),
    ):
        scripts = {name: script.format(source=source, door=door) for name, door in doors.items()}
        took = medians(5, {name: timer(["sh", "-c", it], str(GIB)) for name, it in scripts.items()})
        print(
            f"1 GiB {way}, median of 5:",
            ", ".join(f"{name} {it:.2f} s" for name, it in took.items()),
        )
        met &= verdict("at least as fast as ssh", took["HTTPS"] <= took["ssh"])
    small, large = peak_mib(rig, GIB // 4), peak_mib(rig, 4 * GIB)
    status = Path(f"/proc/{rig.server_pid}/status").read_text()
    server = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(
        f"peak memory: the client {small:.0f} MiB for 256 MiB and {large:.0f} for 4 GiB;",
        f"the server {server:.0f} MiB",
    )
    return verdict("constant memory", large <= 1.5 * small) and met


@contextmanager
def keyboard(command: Command) -> Iterator[Callable[[], float]]:
    """Gives what times one key, until the far terminal has echoed it."""
    ours, theirs = os.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, start_new_session=True, **streams) as process:  # type: ignore[call-overload]
        seen = b""
        while b"ready" not in seen:
            seen += os.read(ours, 4096)
        while select.select([ours], [], [], 0.5)[0]:
            os.read(ours, 4096)

        def seconds() -> float:
            time.sleep(0.005)
            began = time.perf_counter()
            os.write(ours, b"x")
            assert os.read(ours, 4096) == b"x"
            return time.perf_counter() - began

        yield seconds
        os.write(ours, b"\n\x04")
        while process.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 4096)


def keys(rig: Rig) -> bool:
    cluster = Path(tempfile.mkdtemp(prefix="tranche-"))
    cluster.chmod(0o755)
    there = ["sh", "-c", f'. {cluster}/env.sh; exec "$@"', "sh"]
    echo = ["sh", "-c", "echo ready; exec cat >/dev/null"]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, cluster)
        stack.callback(output_of, ROOT / "scripts/dev-cluster", "down", cluster)
        output_of(ROOT / "scripts/dev-cluster", "up", cluster)
        output_of(*there, TRANCHE, "pool", "create", "p", "--accelerator", "type=a100-40gb,count=1")
        job = output_of(*there, TRANCHE, "run", "--detach", "--", "sleep", "999").strip()
        commands = {
            "HTTPS to one server": [*rig.over_https, "run", "--", *echo],
            "ssh": [*rig.ssh, "-t", shlex.join(echo)],
            "Tranche to a pod": [*there, TRANCHE, "exec", job, "--", *echo],
            "kubectl exec": [
                *there,
                "kubectl",
                "exec",
                "-itn",
                "tranche-jobs",
                f"{job}-1",
                "--",
                *echo,
            ],
        }
        took = medians(
            1000, {name: stack.enter_context(keyboard(it)) for name, it in commands.items()}
        )
    print(
        "a key's echo, median of 1000:",
        ", ".join(f"{name} {it * 1e6:.0f} µs" for name, it in took.items()),
    )
    names = ("HTTPS to one server", "Tranche to a pod")
    met = [
        verdict(f"{name} no slower than kubectl exec", took[name] <= took["kubectl exec"])
        for name in names
    ]
    return all(met)


def main() -> int:
    parts = {"start": start, "pipe": pipe, "keys": keys}
    # Under /var/tmp, since /tmp may be in memory, where a commit would cost nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as stack:
        Path(name).chmod(0o755)
        os.chdir(name)
        rig = start_rig(Path(name), stack)
        met = [parts[each](rig) for each in sys.argv[1:] or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
