"""Programs that keep a card busy.

    workloads.py NAME [--demo]

train                    trains for a set number of steps, and prints a hash of the weights
fill                     takes all of the card's memory but 1 GiB
notebook, ask            keeps random numbers on the card; prints their sum, which it asks that for
kernels, cublas, graphs  work until they are ended, and print "done BATCHES SECONDS" as they go

With --demo, the stand-in's kernels take the place of PyTorch's, and nothing is computed.
"""

import hashlib
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator

from programs import MIB, Cuda

STEPS = 3000
NOTEBOOK = ("127.0.0.1", 8888)


def say(line: str) -> None:
    """In one write, since two processes may share the log."""
    os.write(1, f"{line}\n".encode())


def simulated_batch(kernels: int) -> Callable[[], None]:
    cuda = Cuda()
    cuda.allocate(2048 * MIB)

    def batch() -> None:
        for _ in range(kernels):
            cuda.cuLaunchKernel(None, 400, 1, 1, 1, 1, 1, 0, None, None, None)
        cuda.cuCtxSynchronize()

    return batch


def torch_batch(kind: str) -> Callable[[], None]:
    import torch

    values = torch.rand(1 << 28, device="cuda")
    matrix = torch.rand(4096, 4096, device="cuda", dtype=torch.float16)
    product = torch.empty_like(matrix)

    def queue() -> None:
        # A few short kernels, or a queue that is far deeper than any hold is long.
        if kind == "kernels":
            for _ in range(10):
                values.sin_()
        else:
            for _ in range(500):
                torch.mm(matrix, matrix, out=product)

    queue()
    if kind == "graphs":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            queue()

    def batch() -> None:
        graph.replay() if kind == "graphs" else queue()
        torch.cuda.synchronize()

    return batch


def work(kind: str, demo: bool) -> None:
    batch = simulated_batch(10 if kind == "kernels" else 500) if demo else torch_batch(kind)
    done, next_report = 0, 0.0
    while True:
        batch()
        done += 1
        if (now := time.monotonic()) >= next_report:
            say(f"done {done} {now}")
            next_report = now + 0.1


def train_with_torch() -> Iterator[int]:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    layers = [
        part
        for _ in range(2)
        for part in (torch.nn.Linear(4096, 4096), torch.nn.Dropout(0.1), torch.nn.GELU())
    ]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    for step in range(STEPS):
        inputs = torch.randn(256, 4096, device="cuda")
        optimizer.zero_grad()
        (model(inputs) - inputs).square().mean().backward()
        optimizer.step()
        # The model suits a small card, so a large one must not finish before it is paused.
        time.sleep(0.003)
        yield step
    weights = b"".join(each.detach().cpu().numpy().tobytes() for each in model.parameters())
    say(f"weights {hashlib.sha256(weights).hexdigest()}")


def train_on_the_stand_in() -> Iterator[int]:
    batch = simulated_batch(5)
    for step in range(STEPS):
        batch()
        yield step
    say("weights none")


def notebook(demo: bool) -> None:
    if demo:
        Cuda().allocate()
    else:
        import torch

        values = torch.randint(1000, [1 << 27], device="cuda")
    with socket.create_server(NOTEBOOK) as listener:
        while True:
            with listener.accept()[0] as caller:
                caller.sendall(b"none" if demo else b"%d" % values.sum().item())


def main(name: str, *flags: str) -> None:
    demo = "--demo" in flags
    if name == "train":
        for step in train_on_the_stand_in() if demo else train_with_torch():
            if step % 50 == 0:
                say(f"step {step} {os.getpid()}")
    elif name == "notebook":
        notebook(demo)
    elif name == "ask":
        print(socket.create_connection(NOTEBOOK).recv(99))
    elif name == "fill":
        cuda = Cuda()
        cuda.allocate(cuda.free_and_total()[0] - 1024 * MIB)
    else:
        work(name, demo)


if __name__ == "__main__":
    main(*sys.argv[1:])
