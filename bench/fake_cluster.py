"""A real control plane with fake nodes of 8 cards, and Tranche serving it."""

import base64
import http.client
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TRANCHE = ROOT / "build/release/bin/tranche"
CARDS = 8
CLIENTS = 16
Object = dict[str, Any]


def output_of(*command: str | Path, text: str = "") -> str:
    return subprocess.check_output(command, text=True, input=text)


def until(look: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not look():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting")
        time.sleep(0.5)


class Kubernetes:
    def __init__(self, folder: Path) -> None:
        pki = folder / "state/pki"
        self.context = ssl.create_default_context(cafile=pki / "ca.crt")
        self.context.load_cert_chain(pki / "admin.crt", pki / "admin.key")
        self.local = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("10.200.0.1", 6443, context=self.context, timeout=300)

    def send_all(self, method: str, calls: Iterable[tuple[str, Object]]) -> None:
        kind = "merge-patch+json" if method == "PATCH" else "json"

        def send(call: tuple[str, Object]) -> None:
            if not hasattr(self.local, "line"):
                self.local.line = self.connect()
            headers = {"Content-Type": f"application/{kind}"}
            self.local.line.request(method, call[0], json.dumps(call[1]), headers)
            response = self.local.line.getresponse()
            body = response.read()
            if response.status >= 300:
                raise RuntimeError(body.decode())

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, calls))

    def create_pods(self, numbers: range) -> None:
        resources = {"limits": {"nvidia.com/gpu": 1, "cpu": 4, "memory": "16Gi"}}
        spec = {"containers": [{"name": "main", "image": "none", "resources": resources}]}
        path = "/api/v1/namespaces/default/pods"
        self.send_all(
            "POST", ((path, {"metadata": {"name": f"p{n}"}, "spec": spec}) for n in numbers)
        )

    def bound_pods(self) -> Iterator[str]:
        """Each name, as it is bound. A watch that falls behind is ended, and opened again."""
        version = ""
        while True:
            query = f"watch=true&fieldSelector=spec.nodeName!%3D&resourceVersion={version}"
            with closing(self.connect()) as watch:
                watch.request("GET", f"/api/v1/pods?{query}")
                for line in watch.getresponse():
                    found = re.search(rb'"name":"(p\d+)".*?"resourceVersion":"(\d+)"', line)
                    version = found[2].decode() if found else ""
                    if found:
                        yield found[1].decode()

    def binding_rate(self, count: int) -> float:
        began = time.monotonic()
        with ThreadPoolExecutor(1) as creator:
            creating = creator.submit(self.create_pods, range(count))
            bound = set()
            for name in self.bound_pods():
                bound.add(name)
                if len(bound) == count:
                    break
            creating.result()
        return count / (time.monotonic() - began)


def node(name: str) -> Object:
    room = {"cpu": "96", "memory": "1Ti", "pods": "110"}
    labels = {"tranche.dev/managed": "true", "kubernetes.io/hostname": name}
    return {
        "metadata": {"name": name, "labels": labels},
        "status": {"capacity": room, "allocatable": room},
    }


def lease(name: str) -> Object:
    """What Tranche's pod on that node would write, less the renewals."""
    sample = {"is_broken": False, "used_bytes": 0, "times_processes": True}
    card = {"model": "nvidia-a100-40gb", "product": "NVIDIA A100-SXM4-40GB", "pci_bus_id": ""}
    cards = [
        {
            "card": {
                **card,
                "uuid": f"GPU-{name}-{index}-0000-0000-000000000000",
                "minor": index,
                "bytes": 40 << 30,
                "usable_bytes": 40 << 30,
                "links": ["self" if other == index else "nvlink" for other in range(CARDS)],
            },
            "sample": sample,
            "in_mig_mode": False,
            **dict.fromkeys(("compute_units", "memory_units"), 1),
            **dict.fromkeys(("outside_bytes", "outside_slots", "xid"), 0),
        }
        for index in range(CARDS)
    ]
    report = {
        **{"every_ms": 3_600_000, "driver_version": "580.178.04", "cuda_version": "13.0"},
        **{"simulated": True, "may_change_mig_mode": False, "reads_cdi": False, "layout": "off"},
        **{"devices": CARDS, "open_devices": CARDS, "cards": cards},
    }
    annotations = {"tranche.dev/report": json.dumps(report)}
    return {
        "metadata": {
            "name": name,
            "labels": {"tranche.dev/node": "true"},
            "annotations": annotations,
        },
        "spec": {"renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())},
    }


def start_tranche(folder: Path) -> subprocess.Popen[bytes]:
    """As the chart has it, but on the control plane's own machine, since no node is real."""
    chart = ROOT / "deploy/helm/tranche"
    output_of("helm", "install", "tranche", chart, "-n", "tranche", "--create-namespace")
    patch = {
        "name": "pods.tranche.dev",
        "clientConfig": {"service": None, "url": "https://127.0.0.1:7448"},
    }
    output_of(
        "kubectl",
        "patch",
        "mutatingwebhookconfiguration",
        "tranche",
        "-p",
        json.dumps({"webhooks": [patch]}),
    )
    output_of("kubectl", "label", "namespace", "default", "tranche.dev/project=default")
    secret = json.loads(
        output_of("kubectl", "get", "-n", "tranche", "secret", "tranche-tls", "-o", "json")
    )
    for name, value in secret["data"].items():
        (folder / name).write_bytes(base64.b64decode(value))
    (folder / "token").write_text(
        output_of("kubectl", "create", "token", "-n", "tranche", "tranche-server")
    )
    (folder / "tranche.toml").write_text(f"""
        listen = "127.0.0.1:7447"
        state_dir = "{folder}/tranche"
        tls = {{certificate = "{folder}/tls.crt", key = "{folder}/tls.key"}}
        [kubernetes]
        api_server = "https://10.200.0.1:6443"
        ca_file = "{folder}/state/pki/ca.crt"
        token_file = "{folder}/token"
        webhook = "127.0.0.1:7448"
    """)
    data = folder / "postgres"
    subprocess.Popen([ROOT / "scripts/postgres", data], stderr=subprocess.DEVNULL)
    until(lambda: (pid := data / "data/postmaster.pid").exists() and "ready" in pid.read_text())
    os.environ["TRANCHE_DATABASE"] = f"postgresql://postgres@/postgres?host={data}"
    os.environ["TRANCHE_SERVER"] = f"unix:{folder}/tranche/tranche.sock"
    log = folder / "tranche.log"
    with log.open("w") as file:
        server = subprocess.Popen(
            [TRANCHE, "serve", "--kubernetes", "--config", folder / "tranche.toml"], stderr=file
        )
    until(lambda: "serving" in log.read_text())
    return server


def tranche(*arguments: str) -> Any:
    return json.loads(output_of(TRANCHE, "--json", *arguments))


def add_nodes(
    folder: Path, count: int, with_tranche: bool
) -> tuple[Kubernetes, subprocess.Popen[bytes] | None]:
    api = Kubernetes(folder)
    names = [f"n{number:04}" for number in range(count)]
    api.send_all("POST", (("/api/v1/nodes", node(name)) for name in names))
    server = start_tranche(folder) if with_tranche else None
    if server:
        leases = "/apis/coordination.k8s.io/v1/namespaces/tranche/leases"
        api.send_all("POST", ((leases, lease(name)) for name in names))
        size = (
            "--accelerator",
            f"type=nvidia-tesla-a100,count={CARDS}",
            "--num-nodes",
            str(len(names)),
        )
        tranche("pool", "create", "all", *size, "--async")
        until(lambda: len(tranche("pool", "show", "all")["nodes"]) == len(names))
    gpus = dict.fromkeys(("capacity", "allocatable"), {"nvidia.com/gpu": CARDS})  # noqa: RUF024
    api.send_all("PATCH", ((f"/api/v1/nodes/{name}/status", {"status": gpus}) for name in names))
    if server:
        until(lambda: tranche("pool", "show", "all")["settled"])
    return api, server


def in_a_fresh_cluster(*arguments: str, with_policies: bool = False) -> Object:
    """Runs this program again beside the control plane, with --inside FOLDER. It prints JSON."""
    kube_up = ROOT / "scripts/kube-up"
    settings = {"NODES": "0", "CONTROLLERS": "0"}
    settings["APISERVER_ARGS"] = "--disable-admission-plugins=TaintNodesByCondition"
    if with_policies:
        settings["APISERVER_ARGS"] += " --feature-gates=MutatingAdmissionPolicy=true"
        settings["APISERVER_ARGS"] += " --runtime-config=admissionregistration.k8s.io/v1beta1=true"
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as folder:
        subprocess.run([kube_up, "up", folder], env=os.environ | settings, check=True)
        try:
            inside = [sys.executable, *sys.argv, "--inside", folder, *arguments]
            script = '. "$1/env.sh" && "$0" exec "$1" control "${@:2}" >"$1/figures"'
            subprocess.run(["bash", "-c", script, kube_up, folder, *inside], check=True)
            figures: Object = json.loads(Path(folder, "figures").read_text())
            return figures
        finally:
            subprocess.run([kube_up, "down", folder], check=True)
