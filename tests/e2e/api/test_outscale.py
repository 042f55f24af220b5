import base64
import json
import shutil
import subprocess
import time

import pytest
from harness import ADA, BOB, PATIENCE, ROOT, User
from outscale import SANDBOX, Client, Refused


@pytest.fixture
def api(cloud):
    return Client(cloud, cloud.admin)


def through_curl(provider):
    def call(api, action, arguments):
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "--aws-sigv4", provider]
        command += ["--user", f"{api.access}:{api.secret}", "-H", "Content-Type: application/json"]
        return [*command, "-d", json.dumps(arguments), f"{api.server.url}/api/v1/{action}"]

    return call


def through_aws4fetch(api, action, arguments):
    if not (ROOT / "tests/clients/node_modules/aws4fetch").exists() or not shutil.which("node"):
        pytest.skip("needs Node.js and npm: sudo apt-get install nodejs npm, then scripts/test")
    url = f"{api.server.url}/api/v1/{action}"
    program = "tests/clients/call.mjs"
    return ["node", ROOT / program, api.access, api.secret, url, json.dumps(arguments)]


@pytest.mark.parametrize(
    "client",
    [
        through_curl("aws:amz:eu-west-2:oapi"),
        through_curl("osc:osc:eu-west-2:api"),
        through_curl("osc"),
        through_aws4fetch,
    ],
    ids=["curl-aws", "curl-osc", "curl-bare", "aws4fetch"],
)
def test_real_clients_go_through_a_gpus_life(cloud, api, client):
    def call(action, **arguments):
        done = subprocess.run(client(api, action, arguments), capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def cycle():
        for action, state in (("StopVms", "stopped"), ("StartVms", "running")):
            call(action, VmIds=[vm])
            api.until(vm, state)
        return call("ReadFlexibleGpus")["FlexibleGpus"][0]["State"]

    vm = cloud.admin.instance("create", "dev", "--size", "tinav5.c4r8p1")["id"]
    made = call("CreateFlexibleGpu", ModelName="nvidia-p100", SubregionName="eu-west-2a")
    gpu = made["FlexibleGpu"]["FlexibleGpuId"]
    call("LinkFlexibleGpu", FlexibleGpuId=gpu, VmId=vm)
    assert cycle() == "attached"
    assert "P100" in cloud.admin.inside(vm, "nvidia-smi -L")
    call("UnlinkFlexibleGpu", FlexibleGpuId=gpu)
    assert cycle() == "allocated"
    call("DeleteFlexibleGpu", FlexibleGpuId=gpu)
    assert cloud.admin.json("gpu", "list") == []


def test_the_calls_that_terraform_makes(api):
    def power_cycle():
        behaviour = api.vm(vm)["VmInitiatedShutdownBehavior"]
        assert behaviour == "restart"
        api("UpdateVm", VmId=vm, VmInitiatedShutdownBehavior="stop")
        if api.vm(vm)["State"] != "stopped":
            api("StopVms", VmIds=[vm])
            api.until(vm, "stopped")
        api("UpdateVm", VmId=vm, VmInitiatedShutdownBehavior=behaviour)
        assert api("StartVms", VmIds=[vm])["Vms"] == [
            {"VmId": vm, "PreviousState": "stopped", "CurrentState": "pending"}
        ]
        api.until(vm, "running")

    def linked():
        gpus = api("ReadFlexibleGpus", Filters={"VmIds": [vm]})["FlexibleGpus"]
        return {gpu["FlexibleGpuId"]: gpu["State"] for gpu in gpus}

    vm = api.create_vm(
        running=False, VmInitiatedShutdownBehavior="restart", UserData="", SecurityGroupIds=[]
    )
    (subregion,) = api("ReadSubregions")["Subregions"]
    assert (subregion["SubregionName"], subregion["RegionName"]) == ("eu-west-2a", "eu-west-2")
    first, second = api.create_gpu(Generation=""), api.create_gpu("nvidia-p6", Generation="v5")
    assert api.refusal("CreateFlexibleGpu", ModelName="nvidia-p6", SubregionName="eu-west-2a") == (
        409,
        "10001",
    )
    assert api("UpdateFlexibleGpu", FlexibleGpuId=first, DeleteOnVmDeletion=True)[
        "FlexibleGpu"
    ] == {
        "FlexibleGpuId": first,
        "ModelName": "nvidia-p100",
        "Generation": "v5",
        "SubregionName": "eu-west-2a",
        "State": "allocated",
        "DeleteOnVmDeletion": True,
        "Tags": [],
    }
    api("LinkFlexibleGpu", FlexibleGpuId=first, VmId=vm)
    power_cycle()
    api("UnlinkFlexibleGpu", FlexibleGpuId=first)
    api("LinkFlexibleGpu", FlexibleGpuId=second, VmId=vm)
    power_cycle()
    assert linked() == {second: "attached"}
    api("UnlinkFlexibleGpu", FlexibleGpuId=second)
    power_cycle()
    assert linked() == {}
    for gpu in (first, second):
        api("DeleteFlexibleGpu", FlexibleGpuId=gpu)
        assert api("ReadFlexibleGpus", Filters={"FlexibleGpuIds": [gpu]})["FlexibleGpus"] == []


def test_each_refusal_has_outscales_code(cloud, api):
    vm, gpu = api.create_vm(), api.create_gpu()
    where = {"SubregionName": "eu-west-2a"}
    cloud.admin.instance("create", "i-workshop", "--stopped")
    cloud.admin.out("project", "set", "default", "--quota", "1")
    for expected, action, arguments in [
        ((400, "7000"), "CreateFlexibleGpu", where),
        ((400, "7000"), "StartVms", {"VmIds": []}),
        ((400, "4110"), "CreateFlexibleGpu", {"ModelName": 1, **where}),
        ((400, "4110"), "ReadVms", {"DryRun": "yes"}),
        ((400, "4110"), "ReadVms", {"Filters": {"VmIds": vm}}),
        ((400, "4104"), "DeleteFlexibleGpu", {"FlexibleGpuId": vm}),
        ((400, "4104"), "ReadFlexibleGpus", {"Filters": {"VmIds": ["dev"]}}),
        ((400, "4047"), "CreateFlexibleGpu", {"ModelName": "nvidia-zz", **where}),
        (
            (400, "4047"),
            "CreateFlexibleGpu",
            {"ModelName": "nvidia-p100", "Generation": "v3", **where},
        ),
        ((400, "4047"), "CreateVms", {"ImageId": SANDBOX, "VmType": "tina.c2r4"}),
        ((400, "4047"), "ReadVms", {"ResultsPerPage": 1001}),
        ((400, "4047"), "ReadVms", {"NextPageToken": "AAAA"}),
        (
            (400, "5009"),
            "CreateFlexibleGpu",
            {"ModelName": "nvidia-p100", "SubregionName": "mars-1a"},
        ),
        ((400, "5074"), "UnlinkFlexibleGpu", {"FlexibleGpuId": "fgpu-12345678"}),
        ((400, "5063"), "LinkFlexibleGpu", {"FlexibleGpuId": gpu, "VmId": "i-12345678"}),
        ((400, "5063"), "StopVms", {"VmIds": [vm, "i-12345678"]}),
        ((400, "5063"), "StopVms", {"VmIds": ["i-workshop"]}),
        ((400, "5023"), "CreateVms", {"ImageId": "ami-12345678"}),
        ((400, "10046"), "CreateFlexibleGpu", {"ModelName": "nvidia-p100", **where}),
    ]:
        assert api.refusal(action, **arguments) == expected, (action, arguments)
    assert api.vm(vm)["State"] == "running"


def test_filters_take_wildcards(api):
    def names(*patterns):
        found = api("ReadImages", Filters={"ImageNames": patterns})["Images"]
        return [image["ImageName"] for image in found]

    assert names("Ubuntu*", "sand*") == names("s?ndbox") == ["sandbox"]
    assert names("sand") == names("[s]andbox") == names("sand\\*") == []
    vm = api.create_vm(running=False)
    api("CreateTags", ResourceIds=[vm], Tags=[{"Key": "name", "Value": "[gpu]-1"}])
    assert len(api("ReadVms", Filters={"Tags": ["name=[gpu]*"]})["Vms"]) == 1


def test_the_terraform_providers_example_with_a_key_pair(cloud, api, tmp_path):
    """The requests are those of its 1.8.0 for outscale_keypair and outscale_vm."""
    made = api("CreateKeypair", KeypairName="mine")["Keypair"]
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text(made.pop("PrivateKey"))
    public = subprocess.check_output(["ssh-keygen", "-yf", tmp_path / "key"])
    listed = subprocess.check_output(["ssh-keygen", "-E", "md5", "-lf", "-"], input=public)
    assert f"MD5:{made['KeypairFingerprint']} " in listed.decode()
    imported = api("CreateKeypair", KeypairName="copy", PublicKey=base64.b64encode(public).decode())
    assert imported["Keypair"]["KeypairFingerprint"] == made["KeypairFingerprint"]
    assert "PrivateKey" not in imported["Keypair"]
    assert api.refusal("CreateKeypair", KeypairName="mine")[0] == 409
    assert api.refusal("CreateKeypair", KeypairName="bad", PublicKey="bm8ga2V5") == (400, "4047")

    made["Tags"] = [{"Key": "team", "Value": "vision"}]
    api("CreateTags", ResourceIds=[made["KeypairId"]], Tags=made["Tags"])
    cloud.stop()
    cloud.start()
    assert api("ReadKeypairs", Filters={"KeypairNames": ["mine"]})["Keypairs"] == [made]

    behaviour = {"GuestAction": "terminate", "HostAction": "restart"}
    sent = {"KeypairName": "mine", "BootMode": "legacy", "TpmEnabled": False}
    sent |= {"ShutdownBehaviorConfiguration": behaviour, "NestedVirtualization": False}
    vm = api.create_vm(**sent)
    api("UpdateVm", VmId=vm, IsSourceDestChecked=True)
    assert {key: api.vm(vm)[key] for key in sent} == sent
    # GuestAction is no word on what StopVms does.
    api("StopVms", VmIds=[vm])
    api.until(vm, "stopped")
    assert api("UpdateVm", VmId=vm, KeypairName="copy")["Vm"]["KeypairName"] == "copy"
    api("DeleteKeypair", KeypairId=made["KeypairId"])
    assert api.refusal("CreateVms", ImageId=SANDBOX, KeypairName="mine") == (400, "5071")


def test_what_is_not_supported_is_refused_by_name(api):
    for name, action, arguments in [
        ("CreateVolume", "CreateVolume", {}),
        ("TpmEnabled", "CreateVms", {"ImageId": SANDBOX, "TpmEnabled": True}),
        ("BootMode", "CreateVms", {"ImageId": SANDBOX, "BootMode": "uefi"}),
        ("UserData", "CreateVms", {"ImageId": SANDBOX, "UserData": "ZWNobw=="}),
        ("Rack", "CreateVms", {"ImageId": SANDBOX, "Placement": {"Rack": "1"}}),
        ("NetIds", "ReadVms", {"Filters": {"NetIds": ["vpc-12345678"]}}),
        ("ResultsPerPage", "ReadFlexibleGpus", {"ResultsPerPage": 5}),
    ]:
        assert api.refusal(action, **arguments)[0] == 400
        assert name in api.details
    assert api("ReadVms")["Vms"] == []


def test_every_filter_of_flexible_gpus(api):
    vm = api.create_vm(running=False)
    linked, other = api.create_gpu(), api.create_gpu("nvidia-p6", DeleteOnVmDeletion=True)
    api("LinkFlexibleGpu", FlexibleGpuId=linked, VmId=vm)
    api("CreateTags", ResourceIds=[other, vm], Tags=[{"Key": "team", "Value": "old"}])
    api("CreateTags", ResourceIds=[other, vm], Tags=[{"Key": "team", "Value": "<a>"}])
    for filters, expected in [
        ({"FlexibleGpuIds": [linked, "fgpu-00000000"]}, {linked}),
        ({"Generations": ["v4", "v5"], "SubregionNames": ["eu-west-2a"]}, {linked, other}),
        ({"Generations": ["v4"]}, set()),
        ({"SubregionNames": ["eu-west-2b"]}, set()),
        ({"ModelNames": ["nvidia-p6"]}, {other}),
        ({"ModelNames": ["nvidia-tesla-p6"]}, {other}),
        ({"ModelNames": ["nvidia-p6"], "States": ["attached"]}, set()),
        ({"States": ["attached"], "VmIds": [vm]}, {linked}),
        ({"DeleteOnVmDeletion": False}, {linked}),
        ({"Tags": [{"Key": "team", "Value": "<a>", "ResourceType": "flexible-gpu"}]}, {other}),
        ({"Tags": [{"Key": "team", "Value": "old"}]}, set()),
    ]:
        found = api("ReadFlexibleGpus", Filters=filters)["FlexibleGpus"]
        assert {gpu["FlexibleGpuId"] for gpu in found} == expected, filters
    for filters in ({"Tags": ["team=<a>"]}, {"TagKeys": ["team"]}, {"TagValues": ["<a>"]}):
        assert len(api("ReadVms", Filters=filters)["Vms"]) == 1
    api("DeleteTags", ResourceIds=[vm], Tags=[{"Key": "team", "Value": ""}])
    assert api("ReadVms", Filters={"TagKeys": ["team"]})["Vms"] == []


def test_dry_runs_client_tokens_and_pages(cloud, api):
    order = {"ImageId": SANDBOX, "MinVmsCount": 2, "MaxVmsCount": 5, "VmType": "p3.2xlarge"}
    order |= {"BootOnCreation": False, "ClientToken": "once"}
    assert api("CreateVms", DryRun=True, **order) == {}
    assert api.refusal("CreateVms", **order | {"MinVmsCount": 5}) == (409, "10001")
    assert api("ReadVms")["Vms"] == api("ReadFlexibleGpus")["FlexibleGpus"] == []
    made = api("CreateVms", **order)["Vms"]
    assert [vm["LaunchNumber"] for vm in made] == [0, 1, 2, 3]
    cloud.restart()
    assert api("CreateVms", **order)["Vms"] == made
    assert api.refusal("CreateVms", **order | {"VmType": "t2.small"}) == (400, "4119")

    first = api("ReadVmsState", AllVms=True, ResultsPerPage=3)
    last = api("ReadVmsState", AllVms=True, ResultsPerPage=3, NextPageToken=first["NextPageToken"])
    assert "NextPageToken" not in last
    assert [vm["VmId"] for vm in first["VmStates"] + last["VmStates"]] == sorted(
        vm["VmId"] for vm in made
    )
    assert api("ReadVmsState")["VmStates"] == []
    quotas = api("ReadQuotas", Filters={"QuotaNames": ["gpu_limit"]})["QuotaTypes"][0]["Quotas"]
    assert [(quota["MaxValue"], quota["UsedValue"]) for quota in quotas] == [(7, 4)]


def test_types_read_back_as_outscale_has_them(api):
    for asked, expected in [
        ({"size": "tinav4.c2r4"}, ("tinav4.c2r4p2", "high")),
        ({"size": "tinav4.c2r4", "Performance": "medium"}, ("tinav4.c2r4p3", "medium")),
        ({"size": "tinav104.c2r4p1", "Performance": "medium"}, ("tinav104.c2r4p1", "highest")),
    ]:
        vm = api.vm(api.create_vm(running=False, **asked))
        assert (vm["VmType"], vm["Performance"]) == expected
    assert api("UpdateVm", VmId=vm["VmId"], Performance="high")["Vm"]["VmType"] == "tinav104.c2r4p2"
    assert api("UpdateVm", VmId=vm["VmId"], VmType="g2.2xlarge")["Vm"]["VmType"] == "g2.2xlarge"
    (g2,) = api("ReadVmTypes", Filters={"VmTypeNames": ["g2.2xlarge"], "MemorySizes": [15]})[
        "VmTypes"
    ]
    assert (g2["VcoreCount"], g2["Gpu"]) == (8, 1)


def test_only_a_fresh_signature_of_a_live_key_is_taken(cloud, api):
    path = "/api/v1/ReadVms"
    assert api.send("//api/latest/ReadVms", b"{}", api.signed("/api/latest/ReadVms", b"{}")) == {
        "Vms": []
    }
    catalog = api.send("/api/v1/ReadFlexibleGpuCatalog", b"", {})["FlexibleGpuCatalog"]
    assert {
        "ModelName": "nvidia-k2",
        "VRam": 4096,
        "MaxCpu": 80,
        "MaxRam": 512,
        "Generations": ["v3", "v4"],
    } in catalog
    token = cloud.admin.json("token", "create")["token"]
    for headers in (
        {},
        {"Authorization": f"Bearer {token}"},
        api.signed(path, b"{ }"),
        api.signed("/api/v1/ReadImages", b"{}"),
        api.signed(path, b"{}", time.time() - 1000),
    ):
        with pytest.raises(Refused, match="401"):
            api.send(path, b"{}", headers)
    assert api.secret not in cloud.admin.out("access-key", "list", "--json")
    cloud.admin.out("access-key", "revoke", api.access)
    assert api.refusal("ReadVms")[0] == 401


@pytest.mark.root
def test_a_key_reaches_one_project_while_its_user_is_a_member(cloud, api):
    admin, ada = cloud.admin, User(cloud, ADA)
    admin.out("project", "create", "p", "--quota", "1")
    admin.out("project", "add-member", "p", str(ADA))
    assert User(cloud, BOB).refusal("access-key", "create", "--project", "p") == "permission-denied"
    assert ada.refusal("access-key", "create", "--user", "root") == "permission-denied"
    hers = Client(cloud, ada)
    vm, gpu = hers.create_vm(), hers.create_gpu()
    assert ada.inside(vm, "id -u") == f"{ADA}\n"
    for outsider in (api, Client(cloud, ada, "--project", "default")):
        assert outsider("ReadVms")["Vms"] == outsider("ReadFlexibleGpus")["FlexibleGpus"] == []
        assert outsider.refusal("DeleteVms", VmIds=[vm]) == (400, "5063")
        assert outsider.refusal("DeleteFlexibleGpu", FlexibleGpuId=gpu) == (400, "5074")
    admin.out("project", "remove-member", "p", str(ADA))
    assert hers.refusal("ReadVms")[0] == 403


@pytest.mark.root
def test_roots_key_starts_nothing_as_root_and_images_make_containers(cloud, api, image):
    assert cloud.admin.inside(api.create_vm(), "id -u") != "0\n"
    pulled = cloud.admin.json("image", "pull", image)["id"]
    assert [
        each["ImageId"] for each in api("ReadImages", Filters={"ImageNames": [image]})["Images"]
    ] == [pulled]
    vm = api("CreateVms", ImageId=pulled)["Vms"][0]["VmId"]
    api.until(vm, "running")
    assert cloud.admin.inside(vm, "echo $FROM_IMAGE") == "yes\n"
    assert api("DeleteVms", VmIds=[vm])["Vms"][0]["CurrentState"] == "shutting-down"
    api.until(vm, "terminated")
    assert api("DeleteVms", VmIds=[vm])["Vms"][0]["PreviousState"] == "terminated"
