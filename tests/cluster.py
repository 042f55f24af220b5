"""A development cluster, and what its users do with it."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, PATIENCE, ROOT, eventually
from images import serving

CONTROL = "10.200.0.1"
NODES = ("node1", "node2")
IMAGE = "localhost/tranche-demo:local"
A100 = "type=nvidia-tesla-a100"
# It ends at once when it is told to, which a shell that is process 1 otherwise does not.
STAY = "trap exit TERM; sleep 3000 & wait"
LIST_AND_STAY = f"nvidia-smi --query-gpu=uuid,memory.total --format=csv,noheader,nounits; {STAY}"


def soon(look, patience=PATIENCE):
    """As `eventually`, for looks that each start a program."""
    return eventually(look, patience, pause=0.3)


def pod(name, limits=None, script=LIST_AND_STAY, labels=None, annotations=None, **spec):
    container = {"name": "main", "image": IMAGE, "command": ["bash", "-c", script]}
    container["resources"] = {"limits": {"nvidia.com/gpu": 1} if limits is None else limits}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 2, **spec},
    }


def share(name, mebibytes, **options):
    return pod(name, {}, annotations={"gpu-memory": str(mebibytes)}, **options)


class Cluster:
    def __init__(self, folder):
        if not shutil.which("micromamba"):
            pytest.skip("Kubernetes comes from conda-forge: install micromamba")
        self.folder, self.env = folder, None
        self.ports = {}
        pki = folder / "state/pki"
        self.tls = {"certificate": str(pki / "apiserver.crt"), "key": str(pki / "apiserver.key")}

    def up(self, *flags, **settings):
        """`settings` are those of scripts/kube-up."""
        self.run(ROOT / "scripts/dev-cluster", "up", self.folder, *flags, env=os.environ | settings)
        variables = self.run("bash", "-c", '. "$0" && env -0', self.folder / "env.sh")
        self.env = dict(each.split("=", 1) for each in variables.split("\0") if each)

    def down(self):
        self.run(ROOT / "scripts/dev-cluster", "down", self.folder)

    def call(self, *command, **options):
        options = {"text": True, "input": "", "env": self.env, "cwd": self.folder, **options}
        return subprocess.run(command, capture_output=True, timeout=900, **options)

    def run(self, *command, **options):
        done = self.call(*command, **options)
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr}{done.stdout}"
        return done.stdout

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def tranche(self, *arguments):
        return json.loads(self.run(BUILD / "bin/tranche", "--json", *arguments))

    def answer(self, *arguments, **variables):
        """What it prints, which may be an error."""
        done = self.call(BUILD / "bin/tranche", "--json", *arguments, env=self.env | variables)
        return json.loads(done.stdout)

    def on(self, where, script, **options):
        enter = (ROOT / "scripts/kube-up", "exec", self.folder, where)
        return self.run(*enter, "sh", "-c", script, **options)

    def service(self, name, command_for):
        """Starts it beside the control plane, unless that has been done. Returns its address."""
        if name not in self.ports:
            port = self.ports[name] = 5000 + len(self.ports)
            self.run(ROOT / "scripts/kube-up", "service", self.folder, name, *command_for(port))
            soon(lambda: self.on("control", f"ss -Hltn sport = {port}"))
        return f"{CONTROL}:{self.ports[name]}"

    def registry(self, name, blobs, **more):
        """One that the server and the nodes can reach, with another's images. Returns its host."""
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        return self.service(
            name, lambda port: serving(folder, blobs, f"{CONTROL}:{port}", self.tls, **more)
        )

    def helm(self, *settings):
        chart = ROOT / "deploy/helm/tranche"
        flags = [flag for each in settings for flag in ("--set-json", each)]
        self.run("helm", "upgrade", "-n", "tranche", "tranche", chart, "--reuse-values", *flags)
        for part in ("deployment/tranche", "daemonset/tranche-node"):
            self.kubectl("-n", "tranche", "rollout", "status", part, "--timeout", "180s")
        soon(lambda: len(self.own_pods("server")) == 2)
        self.wait_until_it_serves()

    def wait_until_it_serves(self):
        soon(lambda: isinstance(self.answer("node", "list"), list))

    def try_to_create(self, *objects, space="default"):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.call("kubectl", "create", "-n", space, "-f", "-", input=text)

    def create(self, *objects, space="default"):
        done = self.try_to_create(*objects, space=space)
        assert done.returncode == 0, done.stderr

    def pool(self, name, settings, *flags):
        return self.tranche("pool", "create", name, "--accelerator", f"{A100},{settings}", *flags)

    def project(self, name, *flags):
        """With a namespace of the same name."""
        self.tranche("project", "create", name, *flags)
        self.namespace(name, name)

    def namespace(self, name, project=None):
        self.kubectl("create", "namespace", name)
        if project:
            self.kubectl("label", "namespace", name, f"tranche.dev/project={project}")
        soon(lambda: self.get("-n", name, "serviceaccounts")["items"])

    def pods(self, space="default"):
        return {each["metadata"]["name"]: each for each in self.get("-n", space, "pods")["items"]}

    def own_pods(self, part):
        label = f"app.kubernetes.io/component={part}"
        return self.get("-n", "tranche", "pods", "-l", label)["items"]

    def running(self, space="default"):
        return {
            name: each
            for name, each in self.pods(space).items()
            if each["status"]["phase"] == "Running" and "deletionTimestamp" not in each["metadata"]
        }

    def wait_for_running(self, count, space="default"):
        try:
            return soon(lambda: len(found := self.running(space)) == count and found)
        except AssertionError:
            pytest.fail(f"not {count} running:\n" + self.kubectl("get", "-n", space, "pods,events"))

    def gated(self, space="default"):
        return {name for name, it in self.pods(space).items() if it["spec"].get("schedulingGates")}

    def log(self, name, space="default"):
        return soon(lambda: self.call("kubectl", "logs", "-n", space, name).stdout).strip()

    def told(self, name, words, space="default"):
        """What `kubectl describe` says in the event that has those words."""
        describe = ("describe", "pod", "-n", space, name)
        return soon(lambda: re.search(f"tranche .*{words}.*", self.kubectl(*describe)))[0]

    def offered(self):
        """By node: its allocatable nvidia.com/gpu."""
        return {
            each["metadata"]["name"]: int(each["status"]["allocatable"].get("nvidia.com/gpu", 0))
            for each in self.get("nodes")["items"]
        }

    def set_fault(self, node, card, word):
        self.on(node, f"printf '{word}' >/var/lib/tranche/demo/state/faults/{card}")

    def kill(self, where, pattern, signal="KILL"):
        """Those of the cluster's processes that match. It has pids of its own."""
        # This fails if none matches, and not if one ends by itself when another is killed.
        self.on(where, f"pkill -{signal} -f '{pattern}'")

    def tidy_up(self, keeps=None):
        """It leaves only the pool that is called `keeps`."""
        self.wait_until_it_serves()
        spaces = [each["metadata"]["name"] for each in self.get("namespaces")["items"]]
        for space in spaces:
            if not space.startswith(("kube-", "tranche")):
                self.kubectl("delete", "-n", space, "deployments,pdb,pods", "--all", "--wait=false")
        # A test that failed may have left some, which would fail every later test too.
        for instance in self.tranche("instance", "list"):
            self.answer("instance", "set", instance["id"], "--unprotect")
            self.answer("instance", "delete", instance["id"], "--yes")
        for gpu in self.tranche("gpu", "list"):
            self.answer("gpu", "release", gpu["id"])
        for user in {job["user"] for job in self.tranche("ps")}:
            self.tranche("cancel", "--all", "--now", "--user", user)
        soon(lambda: self.tranche("ps") == [])
        for image in self.tranche("image", "list"):
            self.answer("image", "delete", image["id"])
        for node in self.tranche("node", "list"):
            if node["drained"]:
                self.tranche("node", "resume", node["name"])
            for card in filter(lambda card: card["drained"], node["cards"]):
                self.tranche("node", "resume", node["name"], "--card", str(card["index"]))
        for pool in self.tranche("pool", "list"):
            if pool["name"] != keeps:
                self.answer("pool", "delete", pool["name"])
        for project in self.tranche("project", "list"):
            if project["name"] != "default":
                self.tranche("project", "delete", project["name"])
            else:
                self.tranche("project", "set", "default", "--open")
        self.tranche("price", "set", "a100-40gb", "0")
        for department in self.tranche("department", "list"):
            self.tranche("department", "delete", department["name"])
        soon(lambda: self.pods() == {} and (keeps or set(self.offered().values()) == {0}))
