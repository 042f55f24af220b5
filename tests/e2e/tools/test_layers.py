"""The check that keeps the layers apart must itself be able to fail."""

import runpy

import pytest
from harness import ROOT

check = runpy.run_path(str(ROOT / "scripts/layers.py"))["check"]
TREE = {
    "CMakeLists.txt": "tranche_layer(core)\ntranche_layer(os core)\n"
    "tranche_layer(platform core)\ntranche_layer(platform/kube platform os)\n",
    "programs/node/CMakeLists.txt": "target_link_libraries(node PRIVATE os)\n",
    "platform/kube/pods/pod.cpp": '#include "platform/executor.h"\n#include "os/files.h"\n',
    "programs/node/main.cpp": '#include "core/text.h"\n',
}


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("core/deep/down/a.cpp", '#include "os/files.h"', "core may not include os/files.h"),
        ("core/deep/a.h", "#include <thread>", "core only decides, and has <thread>"),
        ("platform/a.h", '#include "platform/kube/pods/pod.h"', "platform may not include"),
        ("programs/node/a.cpp", '#include "platform/a.h"', "programs/node may not include"),
        ("new/a.cpp", "", "it is in no layer"),
    ],
)
def test_a_breach_is_found_at_any_depth(tmp_path, file, text, complaint):
    for name, content in (TREE | {file: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    [found] = check(tmp_path)
    assert found.startswith(f"src/{file}: {complaint}")
