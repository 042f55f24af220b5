"""Follows a tutorial as its reader does: types each command at a terminal, and compares the output.

In a `console` block, a line that starts with `$ ` is typed, and the lines under it are all that it
prints. `…` stands for any text, or alone on a line for any lines. A command must succeed unless its
line ends with `# fails`. A block after the words "as `NAME`:" is saved as that file.
"""

import os
import re
import select
import shlex
import subprocess
import termios
import time
from dataclasses import dataclass

from harness import PATIENCE

# What differs from one run to the next. Column widths follow it, so runs of spaces count as one.
VARYING = {
    "TIME": r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?",
    "ID": r"\b(i|fgpu|token)-[0-9a-f]{8,}",
    "SECONDS": r"\b(\d+m)?\d+m?s\b",
    "PROCESS": r"\[1\] \d+",
    "POD": r"tranche-\w+-\w{5}\b",
}
# A reader takes seconds to type the next line. These only look, so they can be repeated instead.
LOOKS = re.compile(
    r"(sudo )?(tranche (ps|why|logs|status|usage|\w+ list|\w+ show)|kubectl (-n \w+ )?get)\b"
)
PROMPT = re.compile(r"<<status (\d+)>>$")


@dataclass
class Step:
    command: str
    shown: str


def steps_of(text):
    steps = []
    for name, kind, block in re.findall(r"(?ms)(?:as\s`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```", text):
        if name:
            steps.append(Step(f"printf %s {shlex.quote(block)} > {name}", ""))
        elif kind == "console":
            for each in re.split(r"(?m)^\$ ", block)[1:]:
                steps.append(Step(*each.split("\n", 1)))
    return steps


def steady(text):
    for name, pattern in VARYING.items():
        text = re.sub(pattern, name, text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def matches(shown, printed):
    pattern = "".join(
        "(?:.*\n)*?" if line == "…" else re.escape(line).replace("…", ".*") + "\n"
        for line in steady(shown)
    )
    return bool(re.fullmatch(pattern, "".join(line + "\n" for line in steady(printed))))


class Reader:
    """Somebody at an interactive bash. `wrapper` is what starts that, and `options` are Popen's."""

    def __init__(self, wrapper=(), **options):
        self.master, slave = os.openpty()
        settings = termios.tcgetattr(slave)
        settings[3] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, settings)
        prompts = ["PS1=<<status $?>>", "PS2=", "TERM=dumb", "HISTFILE="]
        shell = ["setsid", "--ctty", "--wait", "bash", "--norc", "--noediting", "-i"]
        command = [*wrapper, "env", "--default-signal", *prompts, *shell]
        self.shell = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, **options)
        os.close(slave)
        self.answer()

    def answer(self):
        """The exit status and the output, once the prompt is back."""
        data = b""
        while not (found := PROMPT.search(text := data.decode(errors="replace"))):
            assert select.select([self.master], [], [], 5 * PATIENCE)[0], text
            data += os.read(self.master, 65536)
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text[: found.start()])
        # What a progress bar drew is overwritten.
        return int(found[1]), re.sub(r"[^\n]*\r", "", re.sub(r"\r+\n", "\n", text))

    def take(self, step):
        deadline = time.monotonic() + PATIENCE
        while True:
            os.write(self.master, step.command.encode() + b"\n")
            status, printed = self.answer()
            if (status != 0) == step.command.endswith("# fails") and matches(step.shown, printed):
                return
            may_repeat = LOOKS.match(step.command) and time.monotonic() < deadline
            assert may_repeat, (
                f"$ {step.command}\n--- exited {status}, and printed:\n{printed}"
                f"--- where the page shows:\n{step.shown}"
            )
            time.sleep(0.3)

    def follow(self, text):
        with self:
            steps = steps_of(text)
            assert len(steps) > 10
            for step in steps:
                self.take(step)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Hanging up ends what was left in the background."""
        os.close(self.master)
        self.shell.wait(PATIENCE)
