"""Checks that each folder of src includes only the layers that src/CMakeLists.txt links it to."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# The controller acts through these, and a cluster implements one. They know no more of the layers.
INTERFACES = {"control": {"runtime/runtime.h", "store/store.h"}, "kube": {"runtime/runtime.h"}}
DECIDING = {
    "core",
    "model",
    "catalog",
    "scheduler",
    "billing",
    "metrics",
    "sheet",
    "simulate",
    "advisor",
}
EFFECTS = re.compile(
    r"<(fstream|iostream|filesystem|thread|unistd\.h|sys/\w+\.h)>|\w+_clock::now|random_device"
)


def links() -> dict[str, set[str]]:
    """By layer: those that it is linked to, directly or not. Each is declared after those."""
    reach: dict[str, set[str]] = {}
    for declared in re.findall(
        r"(?m)^tranche_layer\((.*)\)", (SOURCE / "CMakeLists.txt").read_text()
    ):
        name, *libraries = declared.split()
        reach[name] = {name}.union(*(reach.get(each, set()) for each in libraries))
    return reach


def breaches(layer: str, text: str, reach: dict[str, set[str]]) -> list[str]:
    found = [
        f"{layer} may not include {header}"
        for header, folder in re.findall(r'#include "((\w+)/\w+\.h)"', text)
        if folder in reach
        and folder not in reach[layer]
        and header not in INTERFACES.get(layer, ())
    ]
    if layer in DECIDING:
        found += [f"{layer} only decides, and has {each[0]}" for each in EFFECTS.finditer(text)]
    return found


def main() -> int:
    reach = links()
    found = [
        f"{layer} only decides, and is linked to {other}"
        for layer in DECIDING
        for other in reach[layer] - DECIDING
    ]
    for layer in reach:
        for path in sorted([*SOURCE.glob(f"{layer}/*.h"), *SOURCE.glob(f"{layer}/*.cpp")]):
            found += [
                f"{path.relative_to(SOURCE.parent)}: {each}"
                for each in breaches(layer, path.read_text(), reach)
            ]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
