"""Checks that each file under src includes only the layers that CMake links its own layer to.

A layer is a folder with all that is under it, less the layers that are declared inside it. A
library is declared in src/CMakeLists.txt, and each folder of src/programs has a CMakeLists.txt.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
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
# These only declare: the store's interface, NVIDIA's, and the files that programs share.
OPEN_TO_ALL = re.compile(r"store/store\.h|.*(_api|/paths|/machine|/cuda_driver)\.h")


def links(source: Path) -> dict[str, set[str]]:
    """By layer's folder: those that it is linked to, directly or not."""
    reach: dict[str, set[str]] = {}

    def declare(folder: str, libraries: list[str]) -> None:
        linked = (reach[each] for each in reach if each.replace("/", "_") in libraries)
        reach[folder] = {folder}.union(*linked)

    for words in re.findall(
        r"(?m)^tranche_layer\(([^)]*)", (source / "CMakeLists.txt").read_text()
    ):
        declare(words.split()[0], words.split()[1:])
    for lists in source.glob("**/*/CMakeLists.txt"):
        words = " ".join(re.findall(r"target_link_libraries\(([^)]*)", lists.read_text()))
        declare(str(lists.parent.relative_to(source)), words.split())
    return reach


def layer_of(path: str, reach: dict[str, set[str]]) -> str | None:
    around = [each for each in reach if path.startswith(each + "/")]
    return max(around, key=len) if around else None


def breaches(path: str, text: str, reach: dict[str, set[str]]) -> list[str]:
    layer = layer_of(path, reach)
    if layer is None:
        return ["it is in no layer, so nothing builds it"]
    found = [
        f"{layer} may not include {header}"
        for header in re.findall(r'#include "(.*)"', text)
        if layer_of(header, reach) not in {None, *reach[layer]}
        and not OPEN_TO_ALL.fullmatch(header)
    ]
    if layer in DECIDING:
        found += [f"{layer} only decides, and has {each[0]}" for each in EFFECTS.finditer(text)]
    return found


def check(source: Path) -> list[str]:
    reach = links(source)
    found = [
        f"{layer} only decides, and is linked to {other}"
        for layer in DECIDING & reach.keys()
        for other in reach[layer] - DECIDING
    ]
    for file in sorted([*source.glob("*/**/*.h"), *source.glob("*/**/*.cpp")]):
        path = str(file.relative_to(source))
        found += [f"src/{path}: {each}" for each in breaches(path, file.read_text(), reach)]
    return found


if __name__ == "__main__":
    faults = check(ROOT / "src")
    sys.exit("\n".join(faults) or 0)
