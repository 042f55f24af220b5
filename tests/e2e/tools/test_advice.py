import json

import pytest

A10 = ("--driver", "510.73.08", "--gpu-model", "a10")
# They stand in for builds that would need a GPU.
TORCH = """
import types
__version__, version = "2.7.1", types.SimpleNamespace(cuda={cuda})
class Ones(int):
    def __matmul__(self, other): return self
    def sum(self): return self ** 3 + {error}
def ones(rows, columns, device):
    assert device == "cuda"
    return Ones(rows)
"""


@pytest.mark.needs
def test_c7_an_old_driver_gets_the_newest_build_that_suits_it(admin):
    advice = admin.json("advise", "PyTorch", *A10)
    assert advice["supported"]
    assert "cu118" in advice["command"]
    assert (advice["driver_cuda"], advice["cuda"]) == ("11.6", "11.8")
    assert "cuda-nvcc" in admin.json("advise", "nvcc", *A10)["command"]


@pytest.mark.parametrize(
    ("framework", "part"),
    [
        ("pytorch", "download.pytorch.org/whl/cu130"),
        ("tensorflow", "tensorflow"),
        ("jax", "jax[cuda"),
        ("nvcc", "cuda-cudart-dev"),
        ("cuda-toolkit", "cuda-toolkit"),
        ("xgboost", "xgboost_r_gpu_linux"),
        ("keras", "gpu"),
    ],
)
@pytest.mark.needs("own_server")
def test_c7_each_framework_has_a_command_for_the_servers_card(admin, framework, part):
    advice = admin.json("advise", framework, "--size", "a100-40gb.1of4")
    assert part in advice["command"]
    assert advice["driver"] == admin.json("status")["driver_version"]


@pytest.mark.needs
def test_c7_nothing_is_guessed(admin):
    advice = admin.json("advise", "pytorch", "--driver", "470.82.01", "--gpu-model", "b200")
    assert (advice["supported"], advice["command"]) == (False, None)
    for words in (["caffe", *A10], ["jax", "--gpu-model", "abacus"], ["jax", "--driver", "new"]):
        assert admin.refusal("advise", *words) == "invalid-argument"


def check(user, *words):
    done = user.tranche("--json", "check", *words)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return {each["name"]: (each["status"], each["message"]) for each in report["checks"]}


def test_c8_each_framework_must_compute_the_right_answer(ada):
    site = ada.server.work / "site"
    site.mkdir()
    ada.env["PYTHONPATH"] = str(site)
    (site / "torch.py").write_text(TORCH.format(cuda="'12.8'", error=0))
    (site / "jax.py").write_text("import os; os.abort()")
    found = check(ada)
    assert (found["driver"][0], found["pytorch"][0]) == ("ok", "ok")
    assert "crashed" in found["jax"][1]
    (site / "torch.py").write_text(TORCH.format(cuda="'12.8'", error=1))
    assert "it computed 262145" in check(ada)["pytorch"][1]
    (site / "torch.py").write_text(TORCH.format(cuda=None, error=0))
    status, message = check(ada)["pytorch"]
    assert status == "failed"
    assert "has no CUDA" in message
    assert "whl/cu130" in message


@pytest.mark.root
def test_c8_an_instance_with_no_gpu_is_told_how_to_get_one(ada):
    ada.instance("create", "dev")
    assert "instance resize" in check(ada, "dev")["driver"][1]
    ada.instance("resize", "dev", "--size", "a100-40gb.1of4", "--restart")
    assert check(ada, "dev")["driver"][0] == "ok"
    assert ada.refusal("check", "dev", "--python", "python9") == "not-found"
