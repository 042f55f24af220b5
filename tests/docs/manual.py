"""Finds what a page of the manual writes as code, and what of that the program would not take."""

import functools
import json
import re
import shlex
import subprocess

import yaml
from harness import BUILD, ROOT

PROGRAM = BUILD / "bin/tranche"
EXAMPLES = ROOT / "src/cli/parser/examples.md"
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    ROOT / "catalog/architectures/README.md",
]
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
# After these words, `tranche` is a command. Elsewhere it is a service, a namespace or a release.
BEFORE_A_COMMAND = re.compile(r"(sudo( -iu \S+)?|ssh \S+|kubectl .* --)?")


@functools.cache
def described():
    return json.loads(subprocess.check_output([PROGRAM, "--describe"]))


@functools.cache
def flags_by_command():
    found = {}
    for it in described()["commands"]:
        flags = {name for each in it["options"] for name in (each["name"], each["short_name"])}
        for name in (it["name"], *(f"tranche {alias}" for alias in it["aliases"])):
            found[name] = flags
    return found


@functools.cache
def settings():
    """The server's, and the chart's."""
    values = yaml.safe_load((ROOT / "deploy/helm/tranche/values.yaml").read_text())
    tables = {name: keys for name, keys in values.items() if isinstance(keys, dict)}
    return {f"{name}.{key}" for name in tables for key in tables[name]} | {*described()["settings"]}


def shell_lines(text):
    """Those of indented blocks, and those that a transcript types."""
    typed = re.findall(r"(?m)^\$ (.*)", text)
    return typed + re.findall(r"(?m)^    (\S.*)", FENCE.sub("", text).replace("\\\n", ""))


def calls_in(line):
    """The arguments of each `tranche` in a line of shell."""
    inner = re.findall(r"\$\(([^()]*)\)", line)
    outer = re.sub(r"\$\([^()]*\)", "X", line).replace(" 2>", " >")
    lexer = shlex.shlex(outer, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word.strip("|&;<>"):
            commands[-1].append(word)
        else:
            commands.append([])
    for words in commands:
        for at, word in enumerate(words):
            if word == "tranche" and BEFORE_A_COMMAND.fullmatch(" ".join(words[:at])):
                yield words[at + 1 :]
    for each in inner:
        yield from calls_in(each)


def refusal_of(arguments):
    command = [PROGRAM, "--parse-only", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return (done.stderr or done.stdout) if done.returncode else None


def mistake_in_mention(words):
    """A sentence may leave out what a command requires, but names only what is there."""
    commands, name = flags_by_command(), "tranche"
    while words and f"{name} {words[0]}" in commands:
        name += " " + words.pop(0)
    has_commands = any(each.startswith(name + " ") for each in commands)
    if has_commands and words and words[0][0].islower():
        return f'"{words[0]}" is no command of `{name}`'
    # A bare flag may be any command's, and `restore` or `exec` may be short for an instance's.
    meant = [it for it in commands if name == "tranche" or it.split()[-1] == name.split()[-1]]
    own = words[: words.index("--")] if "--" in words else words
    flags = {word.partition("=")[0] for word in own if re.match(r"--?[a-z]", word)}
    return ", ".join(flags - set().union(*(commands[each] for each in meant)))


def mistake_in_span(span):
    words = span.removeprefix("sudo ").split()
    if words[0] == "tranche":
        return mistake_in_mention(words[1:])
    if words[0].startswith("--") or f"tranche {words[0]}" in flags_by_command():
        return mistake_in_mention(words)
    if found := re.fullmatch(r"(\w+)\.\w+", words[0].rstrip(":")):
        is_setting = any(each.startswith(found[1] + ".") for each in settings())
        return is_setting and found[0] not in settings() and "no such setting"
    if span.startswith("/v1/"):
        routes = json.loads((ROOT / "src/api/openapi.json").read_text())["paths"]
        patterns = [re.sub(r"\{\w+\}", "[^/]+", route) for route in routes]
        return not any(re.fullmatch(it, span.partition("?")[0]) for it in patterns) and "no route"
    return None


def mistakes_in(text):
    for line in shell_lines(text):
        for arguments in calls_in(line) if "tranche " in line else ():
            if refusal := refusal_of(arguments):
                yield f"{line}: {refusal}"
    for span in re.findall(r"`([^`\n]+)`", FENCE.sub("", text)):
        if mistake := mistake_in_span(span):
            yield f"`{span}`: {mistake}"


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links_in(page):
    """Of those that stay in the checkout: the tests use no network."""
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"{name}#{anchor}"
