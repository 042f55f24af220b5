"""The headers of model files, and a hub that serves them on loopback."""

import http.server
import json
import re
import struct
import threading

from harness import ROOT

# The sizes of published models' layers, with what they must come to.
SHAPES = json.loads((ROOT / "tests/model_shapes.json").read_text())


def safetensors(tensors, dtype="BF16"):
    """Each tensor is a shape, or its own type and a shape."""
    typed = {
        name: each if isinstance(each, tuple) else (dtype, each) for name, each in tensors.items()
    }
    header = {
        name: {"dtype": kind, "shape": shape, "data_offsets": [0, 0]}
        for name, (kind, shape) in typed.items()
    }
    text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
    return struct.pack("<Q", len(text)) + text


def gguf(figures, tensors, ggml_type=2, words=10, architecture="llama"):
    """Type 2 is Q4_0. A figure is a number, or a list of one for each layer."""

    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    def figure(value):
        if isinstance(value, list):
            return struct.pack(f"<IIQ{len(value)}I", 9, 4, len(value), *value)
        return struct.pack("<II", 4, value)

    pairs = [text("general.architecture") + struct.pack("<I", 8) + text(architecture)]
    pairs += [text(f"{architecture}.{key}") + figure(value) for key, value in figures.items()]
    pairs += [text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, words) + text("w") * words]
    described = [
        text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, ggml_type, 0)
        for name, shape in tensors.items()
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs)) + b"".join(pairs + described)


def a100s(count):
    return f'cpus = 96\nmemory = "1TiB"\n[[cards]]\nmodel = "nvidia-a100-40gb"\ncount = {count}\n'


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


class Hub(http.server.ThreadingHTTPServer):
    """Has one model, lab/model."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answerer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.tokens_seen, self.bytes_sent = {}, [], 0
        self.token = self.redirect_to = None
        self.cuts_replies = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Answerer(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.bytes_sent += len(body)
        self.wfile.write(body[: len(body) // 2] if self.server.cuts_replies else body)

    def do_GET(self):
        hub = self.server
        hub.tokens_seen.append(self.headers["Authorization"])
        name = self.path.removeprefix("/lab/model/resolve/main/")
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.answer(401)
        elif self.path == "/api/models/lab/model/revision/main":
            listed = {"siblings": [{"rfilename": each} for each in hub.files]}
            self.answer(200, json.dumps(listed).encode())
        elif name not in hub.files:
            self.answer(404)
        elif hub.redirect_to is not None:
            self.answer(302, Location=hub.redirect_to + self.path)
        else:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.answer(206, hub.files[name][first : last + 1])
