"""Every route of the OpenAPI file, tried on somebody else's things."""

import json

import pytest
from harness import ADA, BOB, ROOT, request
from models import SHAPES

pytestmark = pytest.mark.root

DESCRIPTION = json.loads((ROOT / "src/api/openapi.json").read_text())
OPERATIONS = {
    details["operationId"]: (method.upper(), path)
    for path, methods in DESCRIPTION["paths"].items()
    for method, details in methods.items()
    if method != "parameters"
}
OUTSIDER = 61003
SECRET = "hush"
IN_IT = {"project": "vision"}
# Each is well formed, so that only who sends it can be why it is refused.
BODIES = {
    "createJob previewJob": {"command": ["true"], "gpus": 0, "directory": "/", **IN_IT},
    "createInstance": {"name": "mine", "stopped": True, **IN_IT},
    "previewInstance": {"name": "next", "stopped": True, **IN_IT},
    "allocateGpu": {"model": "a100", "gpu_memory": "1GiB", **IN_IT},
    "createAccessKey": IN_IT,
    "createToken createSignInLink": {"user": str(ADA)},
    "createProject createDepartment": {"name": "new"},
    "updateProject updateDepartment": {"quota": 9},
    "createPool": {"name": "new", "accelerator": "type=a100,count=1"},
    "updatePool": {"num_nodes": 1},
    "updateJob": {"priority": 1},
    "updateInstance": {"protected": True},
    "updateGpu": {"delete_with_instance": False},
    "resizeInstance": {"size": "cpu"},
    "setPrice": {"credits_per_hour": 1},
    "grantCredits revokeCredits": {"amount": 1},
    "importProjects": {"rows": [{"user": "u", **IN_IT}]},
    "beginUpload": {"name": "own", "os": "Debian 12"},
    "writeUpload": b"bytes",
    "finishUpload": {"bytes": 512},
    "estimateModel": {"config": json.dumps(SHAPES["Llama-3.1-8B"]["config"])},
    "signIn": {"token": "wrong"},
    "retryJob beginDeviceLogin": {},
    "collectDeviceToken": {"secret": "wrong"},
    "saveEnvironment": b"override=A=1\0",
    "createReservation": {"name": "own", "gpus": 1, "start": "+9h", "duration": "1h", **IN_IT},
    "updateUser": {"notify": "none"},
    "applySetup": {"text": '[[projects]]\nname = "own"'},
    "cancelJobs": {"user": str(ADA), **IN_IT},
    "logIn": {"username": "u", "password": "p"},
}

FOR_NOBODY = "getHealth getDescription getMetrics getWaysToSignIn beginDeviceLogin"
# These show only what the caller may see, or make something of their own.
FOR_ANYBODY = f"""{FOR_NOBODY} getStatus examine getCaller signOut listJobs listQueue listProjects
    getHistory getUsage listLedger listPrices listDepartments getDepartment listPools listNodes
    listTokens listInstances readGpuCatalog listGpus listSizes listImages listAccessKeys beginUpload
    beginPull watchPull estimateModel listLogins listReservations getReservation saveEnvironment"""
FOR_MEMBERS = f"""{FOR_ANYBODY} createJob previewJob getJob waitForJob explainJob getJobHistory
    getProject createInstance previewInstance getInstance waitForInstance allocateGpu getGpu
    updateGpu createAccessKey getBalanceHistory"""
# Refused to all, for another reason than who they are.
OTHERWISE = {"signIn": 401, "beginSignIn": 409, "listenToEvents": 400, "releaseGpu": 409}
# One server has no pools. tests/kubernetes tries these on a cluster.
OTHERWISE |= {"createPool": 409, "updatePool": 409}
TO_NOBODY = {"beginSignIn": 409, "followLinkToPort": 403, "collectDeviceToken": 404}


@pytest.mark.parametrize(
    ("uid", "allowed"),
    [(None, FOR_NOBODY), (BOB, FOR_MEMBERS), (OUTSIDER, FOR_ANYBODY)],
    ids=["no token", "a member", "another project's"],
)
def test_each_route_gives_a_caller_only_their_due(server, admin, ada, image, uid, allowed):
    admin.out("department", "create", "lab")
    for project, members in (("vision", [ADA, BOB]), ("speech", [OUTSIDER])):
        admin.out("project", "create", project, "--quota", "1")
        for member in members:
            admin.out("project", "add-member", project, str(member))
    admin.out("credits", "grant", "vision", "5", "--note", SECRET)
    window = ("--project", "vision", "--gpus", "1", "--start", "+1h", "--duration", "1h")
    admin.out("reservation", "create", "class", *window)
    instance = ada.instance("create", SECRET, "--size", "a100-40gb.1of4")
    owners = ada.json("token", "create")
    names = {
        "job": ada.submit(f"echo {SECRET}; sleep 99", "--gpu-memory", "1GiB", "--name", SECRET),
        "instance": instance["id"],
        "gpu": instance["gpus"][0],
        "token": owners["id"],
        "key": ada.json("access-key", "create")["access_key"],
        "upload": request(server, "POST", "/v1/uploads", BODIES["beginUpload"], owners["token"])[1][
            "id"
        ],
        "image": admin.json("image", "pull", image)["id"],
        **{"project": "vision", "member": ADA, "department": "lab", "pool": "p", "node": "demo"},
        **{
            "subject": "a100",
            "snapshot": "s",
            "port": 8888,
            "registry": "127.0.0.1:1",
            "ticket": "t",
            "code": "c",
            "reservation": "class",
            "user": ADA,
        },
    }
    bodies = {name: body for several, body in BODIES.items() for name in several.split()}
    bodies |= {"attachGpu": {"instance": instance["id"]}, "beginPull": {"image": image}}
    token = admin.json("token", "create", "--user", str(uid))["token"] if uid else ""
    last_deed = admin.json("audit")[0]["number"]

    wrong = {}
    for name, (method, path) in OPERATIONS.items():
        target = path.format(**names) + "?timeout=1s" * name.startswith("wait")
        target += "?project=vision" * (name in ("logIn", "logOut"))
        status, answer = request(server, method, target, bodies.get(name), token)
        refusals = {403, 404, OTHERWISE.get(name)} if uid else {401, TO_NOBODY.get(name)}
        leaks = uid != BOB and SECRET in str(answer)
        if leaks or not (status < 300 if name in allowed.split() else status in refusals):
            wrong[name] = (status, answer)
    assert not wrong, json.dumps(wrong, indent=1)
    done = {deed["action"] for deed in admin.json("audit") if deed["number"] > last_deed}
    assert done <= set(allowed.split())
