"""Runs a command on a pseudo-terminal, and works out what its screen shows in the end."""
import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import termios

from harness import PATIENCE


class Terminal:
    """`written` is all that the command has sent so far, escape sequences included."""
    def __init__(self, box, *arguments, columns=80, kind="xterm"):
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = box.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs,
                                 env={**os.environ, "TERM": kind})
        os.close(theirs)
        self.written = ""

    def read(self):
        """Returns False once the command has ended."""
        assert select.select([self.ours], [], [], PATIENCE)[0], self.written
        with contextlib.suppress(OSError):
            self.written += os.read(self.ours, 65536).decode()
            return True
        return False

    def expect(self, pattern):
        while not (found := re.search(pattern, self.written)):
            assert self.read(), f"never came: {pattern}\n{self.written}"
        return found

    def answer(self, line):
        self.expect(r"\[y/N\] ")
        os.write(self.ours, f"{line}\n".encode())
        return self

    def finish(self, status=0):
        """Returns the lines that have not been erased, as one string."""
        while self.read():
            pass
        os.close(self.ours)
        assert self.process.wait() == status, self.written
        lines = []
        for erased, line in re.findall(r"\x1b\[(\d+)A\x1b\[J|(.*?)\r\n", self.written):
            lines = lines[:-int(erased)] if erased else [*lines, line]
        return "".join(line + "\n" for line in lines)
