"""A client of Outscale's API."""

import hashlib
import hmac
import http.client
import json
import time
import urllib.parse

from harness import PATIENCE, eventually

SANDBOX = "ami-00000000"


class Refused(Exception):
    def __init__(self, status, error):
        super().__init__(status, error)
        self.status, self.code, self.details = status, error["Code"], error["Details"]


class Client:
    def __init__(self, server, user, *flags):
        self.server = server
        key = user.json("access-key", "create", *flags)
        self.access, self.secret = key["access_key"], key["secret_key"]

    @property
    def host(self):
        return urllib.parse.urlsplit(self.server.url).netloc

    def signed(self, path, body, at=None):
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(at))
        scope = f"{stamp[:8]}/eu-west-2/api/osc4_request"
        lines = [
            "POST",
            path,
            "",
            f"host:{self.host}",
            f"x-osc-date:{stamp}",
            "",
            "host;x-osc-date",
        ]
        canonical = "\n".join([*lines, hashlib.sha256(body).hexdigest()])
        text = (
            f"OSC4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        )
        key = f"OSC4{self.secret}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return {
            "X-Osc-Date": stamp,
            "Authorization": f"OSC4-HMAC-SHA256 Credential={self.access}/{scope}, "
            f"SignedHeaders=host;x-osc-date, Signature={key.hex()}",
        }

    def send(self, path, body, headers):
        connection = http.client.HTTPConnection(self.host, timeout=PATIENCE)
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        answer = json.loads(response.read())
        connection.close()
        assert len(answer.pop("ResponseContext")["RequestId"]) == 36
        if response.status != 200:
            raise Refused(response.status, answer["Errors"][0])
        return answer

    def __call__(self, action, **arguments):
        path, body = f"/api/v1/{action}", json.dumps(arguments).encode()
        return self.send(path, body, self.signed(path, body))

    def refusal(self, action, **arguments):
        """The status and the code."""
        try:
            answer = self(action, **arguments)
        except Refused as refused:
            self.details = refused.details
            return refused.status, refused.code
        raise AssertionError(f"{action} answered {answer}")

    def vm(self, id):
        return self("ReadVms", Filters={"VmIds": [id]})["Vms"][0]

    def until(self, id, state):
        eventually(lambda: self.vm(id)["State"] == state)

    def create_vm(self, size="tinav5.c1r1p1", running=True, **more):
        made = self("CreateVms", ImageId=SANDBOX, VmType=size, BootOnCreation=running, **more)
        self.until(made["Vms"][0]["VmId"], "running" if running else "stopped")
        return made["Vms"][0]["VmId"]

    def create_gpu(self, model="nvidia-p100", **more):
        made = self("CreateFlexibleGpu", ModelName=model, SubregionName="eu-west-2a", **more)
        return made["FlexibleGpu"]["FlexibleGpuId"]
