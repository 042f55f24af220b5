"""What the manual's pages name is there."""

import re
import subprocess

import pytest
import tomllib
from harness import ROOT
from manual import FENCE, PAGES, broken_links_in, calls_in, described, mistakes_in, shell_lines


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@by_name(PAGES)
def test_its_commands_flags_settings_and_routes_are_the_programs(page):
    assert list(mistakes_in(page.read_text())) == []


@pytest.mark.parametrize(
    "text",
    [
        "    tranche ps --colour red",
        "    sudo tranche node drain     # its name is missing",
        "    id=$(tranche run --gpu 1 -- true)",
        "    true && ssh gpu-1 tranche instance ssh-conf dev >> config",
        "```console\n$ kubectl exec service/tranche -- tranche token make\n```",
        "Run `tranche ps --colour red`.",
        "Run `tranche project rename`.",
        "Use `why --detach`.",
        "Give `--gpu-memroy`.",
        "Set `scheduler.half_time`.",
        "Ask `/v1/jobs/ID/whence`.",
    ],
)
def test_a_mistake_is_found(text):
    assert len(list(mistakes_in(text))) == 1


def test_no_line_that_starts_with_the_program_is_passed_over():
    lines = [line for page in PAGES for line in shell_lines(page.read_text())]
    calls = [line for line in lines if re.match(r"(sudo )?tranche ", line)]
    assert len(calls) > 200
    assert [line for line in calls if not list(calls_in(line))] == []


@by_name(PAGES)
def test_its_links_lead_somewhere(page):
    assert list(broken_links_in(page)) == []


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "a.md").write_text("# One\n[a](#one) [b](#two) [c](b.md)")
    assert list(broken_links_in(tmp_path / "a.md")) == ["#two", "b.md#"]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    names = [page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md")]
    assert [name for name in names if f"({name})" not in readme] == []


def test_the_pages_that_code_and_messages_name_are_there():
    folders = [ROOT / name for name in ("src", "deploy", "catalog", "scripts", "bench", "qualify")]
    named = subprocess.check_output(["grep", "-rIohE", r"docs/[a-z/-]+\.md", *folders], text=True)
    assert [name for name in named.split() if not (ROOT / name).exists()] == []


def test_the_guides_configurations_have_only_the_servers_keys():
    known, checked = described()["settings"], 0
    # Those show files of other kinds, which the next tests give to a server.
    for page in (it for it in PAGES if it.name not in ("sizes.md", "demo.md", "setup-file.md")):
        for kind, block in FENCE.findall(page.read_text()):
            for name, value in tomllib.loads(block).items() if kind == "toml" else ():
                table = value[0] if isinstance(value, list) else value
                keys = [f"{name}.{key}" for key in table] if isinstance(table, dict) else [name]
                assert set(keys) <= set(known), page
                checked += len(keys)
    assert checked > 10


def test_the_guides_set_up_applies(make_server):
    blocks = dict(FENCE.findall((ROOT / "docs/guides/setup-file.md").read_text()))
    server = make_server(cards="cards = [{model = 'nvidia-a100-40gb', count = 4}]").start()
    text = blocks["toml"].replace("@students", "@61050")
    (server.work / "lab.toml").write_text(text)
    assert len(server.admin.json("apply", "lab.toml")["changes"]) == text.count("[[")


def test_the_guides_files_of_cards_and_sizes_work(make_server, folder):
    [(_, cards)] = FENCE.findall((ROOT / "docs/guides/demo.md").read_text())
    [(_, sizes)] = FENCE.findall((ROOT / "docs/guides/sizes.md").read_text())
    (folder / "sizes.toml").write_text(sizes)
    server = make_server(cards=cards, config=f"instances.sizes = '{folder}/sizes.toml'").start()
    assert [it["available"] for it in server.admin.json("sizes") if it["name"] == "class"] == [True]
