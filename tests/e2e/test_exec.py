"""`rehome instance exec` and `rehome logs`."""
import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import HOST, PATIENCE, REHOME, matching, until
from test_services import services  # noqa: F401

# Commits entries from 1000 on, and prints each afterwards. It takes no notice of SIGTERM.
WRITER = """
import itertools, signal, sqlite3, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
db = sqlite3.connect("app.db", isolation_level=None, timeout=60)
for n in itertools.count(1000):
    db.execute("INSERT INTO ledger VALUES(?)", (n, ))
    print(n, flush=True)
    time.sleep(0.01)
"""


def execute(box, script, **options):
    return box.run("instance", "exec", HOST, "--", "sh", "-c", script, **options)


def begin(box, script, **options):
    """Returns the command once it has printed a line, with the pid in that line."""
    command = box.spawn("instance", "exec", HOST, "--", "sh", "-c", script, **options)
    return command, int(command.stdout.readline())


def is_there(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    return False


@contextlib.contextmanager
def store_away(cluster):
    away = cluster.store.rename(cluster.root / "away")
    yield
    away.rename(cluster.store)


def log_file(box):
    return box.data / "run" / HOST / "app.log"


class Screen:
    """The output of a command, from a pipe or a terminal."""
    def __init__(self, fd):
        self.fd, self.shown = fd, b""

    def await_text(self, wanted):
        while wanted not in self.shown:
            assert select.select([self.fd], [], [], PATIENCE)[0], self.shown[-2000:]
            chunk = os.read(self.fd, 1 << 20)
            assert chunk, self.shown[-2000:]
            self.shown += chunk


@pytest.fixture
def terminal():
    master, slave = pty.openpty()
    yield master, slave
    os.close(master)
    os.close(slave)


def on_terminal(box, slave, *arguments):
    return box.cluster.own(
        subprocess.Popen(["setsid", "--ctty", REHOME, "--config", box.file, *arguments], stdin=slave,
                         stdout=slave, stderr=slave, env={**os.environ, "TERM": "vt100"}))


def resize(master, rows):
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))


def test_a_command_has_the_apps_surroundings_and_the_callers_streams(a, b):
    listed = a.run("instance", "exec", HOST, "--", "env", "-0", env={**os.environ, "OPERATORS": "secret"})
    assert dict(each.split("=", 1)
                for each in listed.stdout.split("\0")[:-1]).items() <= a.environment().items()
    assert "REHOME_INSTANCE_KEY=" in listed.stdout
    done = execute(a, "pwd; cat; echo oops >&2; exit 7", input="fed", status=7)
    assert (done.stdout, done.stderr) == (f"{a.dir()}\nfed", "oops\n")
    words = ["--json", "{port}", "", "a b", "[x,y]", "{}", "++", "%%", "--", "-f"]
    assert a.run("instance", "exec", HOST, "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"
    execute(a, "kill -9 $$", status=137)
    assert "cannot run nonesuch" in a.run("instance", "exec", HOST, "--", "nonesuch", status=127).stderr
    with open(a.file) as private:
        execute(a, f"test ! -e /proc/self/fd/{private.fileno()}", pass_fds=[private.fileno()])

    assert not is_there(int(execute(a, "setsid sleep 600 & echo $!").stdout))
    command, _ = begin(a, "trap 'exit 9' INT; echo $$; while :; do sleep 0.05; done")
    command.send_signal(signal.SIGINT)
    assert command.wait(PATIENCE) == 9
    assert not matching(a.data, "run/*/execs/*")

    for elsewhere in (b, a.cluster.ops):
        for asked in (["instance", "exec", HOST, "--", "true"], ["logs", HOST]):
            refusal = elsewhere.refusal(*asked)
            assert refusal["code"] == "wrong_box" and "is on box ie-1" in refusal["error"]
    assert a.refusal("logs", "nonesuch.example.com")["code"] == "no_instance"


def test_a_shell_gets_a_terminal_of_its_own_and_ends_with_a_stop(a, terminal):
    master, slave = terminal
    settings, screen = termios.tcgetattr(slave), Screen(master)
    resize(master, 31)
    shell = on_terminal(a, slave, "instance", "exec", HOST, "--", "bash", "--norc")
    os.write(master,
             b"echo $TERM $(stty size) $(test $(tty) != %s && echo own)\n" % os.ttyname(slave).encode())
    screen.await_text(b"vt100 31 80 own")
    resize(master, 42)
    os.write(master, b"until stty size | grep 42; do :; done; sh -c 'echo $((6 * 8)); exec sleep 600'\n")
    screen.await_text(b"48\r\n")
    os.write(master, b"\x03")
    screen.await_text(b"^C")
    os.write(master, b"echo status $?\n")
    screen.await_text(b"status 130")
    a.run("instance", "stop", HOST)
    screen.await_text(b"the command was ended")
    assert shell.wait(PATIENCE) == 128 + signal.SIGHUP
    assert termios.tcgetattr(slave) == settings


@pytest.mark.every_case
@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_move_ends_a_command_and_takes_all_that_it_wrote(cluster, a, b, mode):
    writer = a.spawn("instance", "exec", HOST, "--", "/usr/bin/python3", "-S", "-c", WRITER)
    assert writer.stdout.readline() == "1000\n"
    assert cluster.verb("run", "--to", b.name, *mode)["last"]["outcome"] == "done"
    written, said = writer.communicate(timeout=PATIENCE)
    assert writer.returncode == 137 and "stopped, restarted or moved" in said
    assert {1000, *map(int, written.split())} <= set(b.entries())


def test_a_command_outlasts_a_crash_and_a_reload_but_no_restart_or_stop(a):
    command, pid = begin(a, "trap 'exit 0' TERM; echo $$; while :; do sleep 0.05; done")
    first = a.json("instance", "show", HOST)["pid"]
    os.kill(first, signal.SIGKILL)
    until(lambda: a.json("instance", "show", HOST)["pid"] not in (None, first))
    assert is_there(pid)
    a.run("instance", "restart", HOST)
    assert not is_there(pid) and command.wait(PATIENCE) == 128 + signal.SIGTERM
    a.run("instance", "stop", HOST, "--no-wait")

    command, pid = begin(a, "setsid sleep 600 & echo $!; wait")
    a.rewire(app={"stop_timeout": "9s"})
    execute(a, "true")
    command.kill()
    command.wait()
    assert is_there(pid)
    a.run("instance", "stop", HOST)
    assert not is_there(pid) and not matching(a.data, "run/*/execs/*")


def test_no_command_begins_in_a_move_or_behind_a_fence_or_a_hold(cluster, a, b):
    def refusal(box):
        return box.refusal("instance", "exec", HOST, "--", "touch", "ran")["error"]

    cluster.advance(b, "sealed")
    assert "is in move" in refusal(a)
    with a.away(), store_away(cluster):
        assert "is held by" in refusal(a)
    cluster.abort()
    until(a.serves)
    a.stop()
    with store_away(cluster):
        assert execute(a, "echo in").stdout == "in\n"
        assert "starting the app" in a.run("logs", HOST).stdout
    (a.data / "run" / HOST / "fence.json").write_text("{}")
    assert "is fenced" in refusal(a)
    assert not (a.dir() / "ran").exists()


def test_a_runtime_without_the_hooks_refuses_both_commands_and_still_moves(cluster, a, b):
    a.rewire(hooks={"runtime.exec": "off", "runtime.logs": "off"})
    assert "does not provide runtime.exec" in a.refusal("instance", "exec", HOST, "--", "true")["error"]
    assert "does not provide runtime.logs" in a.refusal("logs", HOST)["error"]
    assert cluster.move(b)["last"]["outcome"] == "done"


def test_logs_prints_the_last_lines_of_both_files_and_escapes_them_for_a_terminal(a, terminal):
    log_file(a).with_suffix(".log.1").write_text("".join(f"old {n}\n" for n in range(20000)) + "cut ")
    hostile = "\x1b[31mred\x1b[0m\t\x1b]0;title\x07"
    log_file(a).write_text(f"in two\n{hostile}\n")
    for count, wanted in [(0, ""), (1, f"{hostile}\n"), (3, f"old 19999\ncut in two\n{hostile}\n")]:
        assert a.run("logs", HOST, "-n", count).stdout == wanted
    assert len(a.json("logs", HOST)) == 100
    assert len(a.run("logs", HOST, "--lines", 10**6).stdout.splitlines()) == 20002
    assert "takes a number" in a.run("logs", HOST, "-n", "many", status=2).stderr
    on_terminal(a, terminal[1], "logs", HOST, "-n", "1")
    Screen(terminal[0]).await_text(b"red\t\\x1b]0;title\\x07\r\n")
    follower = a.spawn("logs", HOST, "-f")
    follower.stdout.readline()
    follower.stdout.close()
    assert follower.wait(PATIENCE) == 0
    follower.stdout = None


def test_logs_follows_across_rotations_and_restarts_until_the_instance_leaves(cluster, a, b):
    follower = a.spawn("logs", HOST, "-f", "-n", "1")
    screen = Screen(follower.stdout.fileno())
    screen.await_text(b"starting the app")
    # Nothing is read meanwhile, so the follower is two rotations behind.
    lines = [b"%0999d\n" % n for n in range(20000)]
    Path(f"/proc/{a.json('instance', 'show', HOST)['pid']}/fd/1").write_bytes(b"".join(lines))
    a.run("instance", "stop", HOST)
    a.run("instance", "start", HOST)
    cluster.move(b)
    rest, said = follower.communicate(timeout=PATIENCE)
    assert rest.startswith(b"".join(lines).decode()) and rest.count("starting the app") == 1
    assert follower.returncode == 3 and "is on box uk-1" in said


def test_a_service_gives_a_command_its_surroundings_and_a_move_ends_it(cluster, services):  # noqa: F811
    old, new = services
    for each in services:
        each.guard()
        each.box.start()
    old.adopt()
    assert "give its runtime a `logs` command" in old.box.run("logs", HOST, status=1).stderr
    (cluster.root / "log").write_text("one\ntwo\n")
    old.use(logs=["tail", "-n", "{lines}", str(cluster.root / "log")])
    assert old.box.run("logs", HOST, "-n", "1").stdout == "two\n"
    follower = old.box.spawn("logs", HOST, "-f")
    screen = Screen(follower.stdout.fileno())
    screen.await_text(b"one\ntwo\n")
    with open(cluster.root / "log", "a") as log:
        log.write("three\n")
    screen.await_text(b"three\n")

    with open(old.box.root / "unit.env", "a") as unit:
        unit.write("ONLY_IN_UNIT=yes\n")
    old.ctl("stop")
    until(old.box.serves)
    assert execute(old.box, "echo $ONLY_IN_UNIT $PWD").stdout == f"yes {old.dir}\n"
    writer = old.box.spawn("instance", "exec", HOST, "--", "/usr/bin/python3", "-S", "-c", WRITER)
    assert writer.stdout.readline() == "1000\n"
    assert cluster.verb("run", "--to", new.box.name)["last"]["outcome"] == "done"
    assert {1000, *map(int, writer.communicate(timeout=PATIENCE)[0].split())} <= set(new.entries())
    assert follower.wait(PATIENCE) == 3

    new.box.run("instance", "stop", HOST)
    assert execute(new.box, "echo $PORT $PWD").stdout == f"{new.box.port} {new.dir}\n"
    new.use(exec=["env", "THROUGH={app}"])
    assert execute(new.box, "echo $THROUGH").stdout == "ledger\n"
