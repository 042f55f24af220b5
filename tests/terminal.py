"""An interactive shell on a real terminal."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios

from harness import PATIENCE


class Terminal:
    def __init__(self, user):
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        self.unread = ""
        options = {**user.options, "env": {**user.env, "PS1": "ready> ", "TERM": "dumb"}}
        shell = ["bash", "--norc", "--noediting", "-i"]
        self.shell = subprocess.Popen(
            [*user.prefix, "env", "--default-signal", "setsid", "--ctty", *shell],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            **options,
        )
        self.expect("ready> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.master, 4096).decode()
        self.unread = self.unread[found.end() :]

    def is_raw(self):
        return not termios.tcgetattr(self.slave)[3] & termios.ICANON

    def expect_status(self, status):
        self.expect("ready> ")
        assert not self.is_raw()
        self.type("echo status $?\n")
        self.expect(f"status {status}\r\n")

    def hang_up(self):
        """As when its window is closed."""
        os.close(self.master)
        self.master = os.open(os.devnull, os.O_RDONLY)

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.master)
        os.close(self.slave)
