import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from cluster import IMAGE, Cluster, soon
from harness import ADA, BOB, BUILD, CLOUD, ROOT, STAFF, Server, User
from images import Registry, busybox_layer, glibc_layer
from targets import TARGETS, ClusterServer, HttpsServer, could_offer, needs_of, offered_by
from terminal import Terminal


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")


def pytest_generate_tests(metafunc):
    """Without --full, only the tests that are marked `everywhere` leave the socket, and those
    that have a laptop."""
    test = metafunc.definition
    if "target" not in metafunc.fixturenames:
        return
    travels = metafunc.config.getoption("--full") or test.get_closest_marker("everywhere")
    targets = [each for each in TARGETS if travels and could_offer(each, needs_of(test))]
    if "laptop" in metafunc.fixturenames or "new_laptop" in metafunc.fixturenames:
        targets = [each for each in TARGETS[1:] if could_offer(each, needs_of(test))]
    if targets not in ([], ["socket"]):
        marks = {each: [pytest.mark.root] * (each != "socket") for each in targets}
        metafunc.parametrize("target", [pytest.param(it, marks=marks[it]) for it in targets])


def group_of(item):
    """Tests of one group go to one worker, which makes what they share only once."""
    if hasattr(item, "callspec") and item.callspec.params.get("target") == "kubernetes":
        return "whole_cluster"
    # One cluster would take longer than all the other tests together.
    if item.path.stem in ("test_pausing_pods", "test_several_nodes", "test_images_and_disks"):
        return "second_cluster"
    for fixture in ("whole_cluster", "packages", "vm_image"):
        if fixture in item.fixturenames:
            return fixture
    return None


# Before pytest-xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if "full" not in item.keywords]
    for item in items:
        if "full" in item.keywords:
            item.add_marker(pytest.mark.timeout(0))
    # The groups take longest, so they start first.
    items.sort(key=lambda item: group_of(item) is None)
    for item in filter(group_of, items):
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_runtest_setup(item):
    if "root" in item.keywords and os.geteuid() != 0:
        pytest.skip("needs root: sudo scripts/test")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and item.path.parent.name != "gpu":
        report.outcome = "failed"
        report.longrepr = f"under CI only a GPU test may skip: {report.longrepr}"


@pytest.fixture(scope="session")
def program():
    """A copy that every user can reach, wherever the checkout is."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as name:
        prefix = Path(name)
        prefix.chmod(0o755)
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, prefix / part)
        if watched := os.environ.get("TRANCHE_TEST_SERVER"):
            shutil.copy(watched, prefix / "bin/watched-server")
        for path in prefix.rglob("*"):
            path.chmod(0o755)
        yield prefix / "bin" / "tranche"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def make_server(program, folder):
    made = []

    def make(kind=Server, **options):
        made.append(kind(program, folder, **options))
        return made[-1]

    yield make
    for server in made:
        server.close()


@pytest.fixture
def cleanups():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def target():
    return "socket"


@pytest.fixture
def server(request, target, program, make_server, cleanups):
    """Two cards, on the test's target. targets.py says how that is chosen."""
    needs = needs_of(request.node)
    if target == "socket":
        return make_server().start()
    if target == "https":
        made = make_server(HttpsServer).start()
    else:
        made = ClusterServer(program, request.getfixturevalue("whole_cluster"))
        cleanups.callback(made.close)
    if lacking := needs - offered_by(target, made.admin.json("status")):
        pytest.skip(f"{target} lacks {', '.join(sorted(lacking))}")
    return made


@pytest.fixture(scope="session")
def whole_cluster():
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        cluster = Cluster(Path(name))
        try:
            cluster.up()
            yield cluster
        finally:
            cluster.down()


@pytest.fixture
def cluster(whole_cluster):
    """With no pod, pool or project."""
    whole_cluster.tidy_up()
    return whole_cluster


@pytest.fixture
def one_zone(cluster):
    """The cluster, with both its nodes in one zone and in a pool of two cards each."""
    relabel = ("label", "--overwrite", "node", "node2")
    cluster.kubectl(*relabel, "topology.kubernetes.io/zone=zone-a")
    cluster.pool("pair", "count=2", "--num-nodes", "2")
    soon(lambda: set(cluster.offered().values()) == {2})
    yield cluster
    cluster.kubectl(*relabel, "topology.kubernetes.io/zone=zone-b", "tranche.dev/fabric-")


@pytest.fixture
def small_disk(make_server):
    """Makes a server whose state folder is a file system of its own, of that many MiB."""
    made = []

    def make(mebibytes, **options):
        server = make_server(**options)
        server.state.mkdir()
        disk = server.folder / "disk"
        subprocess.run(["mkfs.ext4", "-q", "-m0", disk, f"{mebibytes}m"], check=True)
        subprocess.run(["mount", "-o", "loop", disk, server.state], check=True)
        made.append(server)
        return server.start()

    yield make
    for server in made:
        try:
            (server.state / "ballast").unlink(missing_ok=True)
            server.close()
        finally:
            server.process = None
            subprocess.run(["umount", "--lazy", server.state], check=True)


@pytest.fixture
def cloud(make_server):
    """A server with cards of Outscale's models."""
    return make_server(cards=CLOUD).start()


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    started = Registry(tmp_path_factory.mktemp("registry"))
    yield started
    started.close()


@pytest.fixture(scope="session")
def image(registry):
    """Busybox, and this machine's glibc."""
    layers = [busybox_layer(), glibc_layer()]
    return registry.push("tools", layers, Env=["PATH=/bin", "FROM_IMAGE=yes"], WorkingDir="/opt")


@pytest.fixture(scope="session")
def pytorch():
    """A conda environment."""
    if not (ROOT / "build/pytorch/bin/python").exists():
        pytest.skip("needs PyTorch from conda-forge: install micromamba, and run scripts/test")
    return ROOT / "build/pytorch"


@pytest.fixture(scope="session")
def vm_image(program):
    """The file, where every user can read it."""
    path = program.parent.parent / "demo.qcow2"
    subprocess.run([ROOT / "scripts/demo-image", path], check=True)
    return path


@pytest.fixture(scope="session")
def packages():
    """The tarball, the .deb and the client."""
    names = subprocess.check_output(ROOT / "scripts/package", text=True).split()
    return [ROOT / next(it for it in names if mark in it) for mark in (".tar", ".deb", "-client-")]


@pytest.fixture
def admin(server):
    return server.admin


@pytest.fixture
def ada(server):
    """An ordinary user. Without root, that is whoever runs the tests."""
    return server.user(ADA, [STAFF]) if os.geteuid() == 0 else User(server)


@pytest.fixture
def bob(server):
    return server.user(BOB)


@pytest.fixture
def new_laptop(server, folder):
    (folder / "laptop").mkdir()
    return server.laptop(folder / "laptop")


@pytest.fixture
def laptop(server, new_laptop):
    """Ada's, which has logged in."""
    login = ("login", server.url, "--token")
    new_laptop.out(*login, input=server.token_for(ADA), env=new_laptop.env | server.trust)
    return new_laptop


@pytest.fixture
def as_served(server, target, registry):
    """Turns a reference of `registry` into one that the target can pull."""
    if target != "kubernetes":
        return lambda reference: reference
    host = server.cluster.registry("open", registry.blobs)
    return lambda reference: reference.replace(registry.host, host)


@pytest.fixture
def any_image(request, target):
    """One with busybox and glibc that the target can get."""
    return IMAGE if target == "kubernetes" else request.getfixturevalue("image")


@pytest.fixture
def make_terminal():
    with contextlib.ExitStack() as stack:
        yield lambda user: stack.enter_context(contextlib.closing(Terminal(user)))


@pytest.fixture
def terminal(ada, make_terminal):
    return make_terminal(ada)
