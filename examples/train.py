"""Trains a small network to tell three spirals apart, on a GPU if there is one.

    tranche run --gpu-memory 10GiB -- python examples/train.py
    tranche run --gpus 2 -- torchrun --nproc-per-node 2 examples/train.py
    tranche run --nodes 2 --gpus 4 -- torchrun examples/train.py

It downloads nothing. The same command on the same kind of device ends with the same weights.
"""

import argparse
import hashlib
import math
import os

import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

SPIRALS = 3
RANK, RANKS = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))


def spirals(count: int) -> tuple[Tensor, Tensor]:
    """Points in the plane, and which spiral each is on."""
    labels, radius = torch.randint(SPIRALS, (count,)), 0.1 + 0.9 * torch.rand(count)
    angle = 2 * math.pi * (labels / SPIRALS + radius) + 0.2 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1), labels


def choose_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count()
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def describe(device: torch.device) -> str:
    if device.type == "cpu":
        return f"the CPU, with {torch.get_num_threads()} threads"
    card = torch.cuda.get_device_properties(device)
    return f"{device}: {card.name}, with {card.total_memory >> 20} MiB"


def say(line: str) -> None:
    if RANK == 0:
        print(line)


def train(model: nn.Module, device: torch.device, epochs: int, workers: int) -> None:
    data = TensorDataset(*spirals(8192))
    sampler: DistributedSampler[Tensor] = DistributedSampler(data, RANKS, RANK)
    loader = DataLoader(
        data, 256, sampler=sampler, num_workers=workers, persistent_workers=workers > 0
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(1, epochs + 1):
        sampler.set_epoch(epoch)
        total = 0.0
        for points, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(points.to(device)), labels.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
        say(f"epoch {epoch}: loss {total / len(loader):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small network on made-up data.")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1, help="processes that load the data")
    options = parser.parse_args()

    # cuBLAS repeats its results only with this.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.manual_seed(0)
    device = choose_device()
    say(f"training on {describe(device)}" + (f", in {RANKS} ranks" if RANKS > 1 else ""))
    layers = [nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, SPIRALS)]
    model = nn.Sequential(*layers).to(device)
    if RANKS == 1:
        train(model, device, options.epochs, options.workers)
    else:
        # NCCL needs a card for each rank on this node.
        has_cards = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
        distributed.init_process_group("nccl" if has_cards else "gloo")
        train(nn.parallel.DistributedDataParallel(model), device, options.epochs, options.workers)
        distributed.destroy_process_group()

    points, labels = spirals(2048)
    right = model(points.to(device)).argmax(dim=1).cpu() == labels
    weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
    say(f"accuracy {right.float().mean():.1%} on new points")
    say(f"weights {hashlib.sha256(repr(weights).encode()).hexdigest()[:16]}")


if __name__ == "__main__":
    main()
