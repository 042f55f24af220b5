"""A small container image made of this machine's own files, so that the checks need no network."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from trial import HERE

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# The driver's libraries need these of any image.
OF_GLIBC = ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")


def layer() -> bytes:
    """With sh, chroot, and gpu-fill, which works on any driver."""
    programs = {
        f"bin/{name}": Path(shutil.which(name) or f"/usr/sbin/{name}") for name in ("sh", "chroot")
    }
    programs["bin/gpu-fill"] = HERE.parent / "sim/bin/gpu-fill"
    needed = subprocess.check_output(["ldd", *programs.values()], text=True)
    libraries = set(map(Path, re.findall(r"(/\S+) \(0x", needed)))
    libc = next(path for path in libraries if path.name == "libc.so.6")
    libraries |= {libc.with_name(name) for name in OF_GLIBC}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, path in (programs | {str(each)[1:]: each for each in libraries}).items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.size = 0o755, path.stat().st_size
            archive.addfile(entry, io.BytesIO(path.read_bytes()))
    return packed.getvalue()


def serve_image() -> str:
    """Starts a registry on loopback, for the life of this process. Returns the image's name."""
    blobs: dict[str, bytes] = {}

    def add(kind: str, data: bytes) -> dict[str, object]:
        digest = "sha256:" + hashlib.sha256(data).hexdigest()
        blobs[digest] = data
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": digest,
            "size": len(data),
        }

    files = add("layer.v1.tar", layer())
    root = {"type": "layers", "diff_ids": [files["digest"]]}
    image = {"architecture": "amd64", "os": "linux", "config": {}, "rootfs": root}
    config = add("config.v1+json", json.dumps(image).encode())
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [files]}
    # By the last part of a request's path. The registry's own address ends in a slash.
    blobs.update({"latest": json.dumps(manifest).encode(), "": b"{}"})

    class Registry(BaseHTTPRequestHandler):
        # A client tries TLS first, and waits for an answer to that.
        timeout = 1

        def do_GET(self) -> None:
            body = blobs.get(self.path.rpartition("/")[2])
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", MANIFEST)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}/qualify:latest"
