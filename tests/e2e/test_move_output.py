"""What `move run` shows, on a terminal and in a pipe."""
import os
import re

from harness import HOST
from terminal import Terminal

ITEM_NAMES = re.compile(r"warm-cache|env-pin|db-tail|key-adoption|tombstone|next-due|config: ok")
STAGES = """Moving acme.example.com from ie-1 to uk-1
[1/4] Copying the data to uk-1 while the app serves
[2/4] Pausing the app, and switching over
[3/4] Checking that the app stays healthy on uk-1
[4/4] Cleaning up on ie-1
"""


def without_waits(screen):
    """A loaded machine may make a box wait for long enough to be mentioned."""
    return re.sub(r"(?m)^ +waiting: .*\n", "", screen)


def test_a_terminal_shows_stages_a_bar_with_a_true_rate_and_one_summary(cluster, a, b):
    (a.dir() / "big").write_bytes(os.urandom(48 << 20))
    a.rewire(moves={"bandwidth": "12MiB/s"}, app={"exclude": ["cache"]})
    (a.dir() / "cache").touch()
    terminal = Terminal(cluster.ops, "move", "run", HOST, "--to", "uk-1")
    screen = without_waits(terminal.finish())
    bars = re.findall(r"\[#+-*\] sending [\d.]+ MiB of 48.\d MiB, ([\d.]+) MiB/s, \d+s left",
                      terminal.written)
    assert bars and max(map(float, bars)) < 24, terminal.written
    assert not ITEM_NAMES.search(terminal.written) and "0 B of 0 B" not in terminal.written
    assert screen.startswith(f"{STAGES}The move is done: {HOST} runs on uk-1.\n") and "#" not in screen
    assert re.search(r"Pause: +[\d.]+ m?s\n +Stayed behind: +the old copy.* on ie-1\n +\S*cache on ie-1",
                     screen)
    assert re.search(rf"(?s)Next: +point DNS.*`rehome prune {HOST}` on ie-1", screen)


def test_a_pipe_gets_plain_lines_and_only_verbose_names_the_items(cluster, a, b):
    plain = cluster.ops.run("move", "run", HOST, "--to", "uk-1")
    assert re.sub(r"(?m)^ .*\n", "", plain.stderr) == STAGES and plain.stdout.startswith("The move is done")
    assert not re.search(f"[\x1b\r]|{ITEM_NAMES.pattern}", plain.stdout + plain.stderr)

    started = cluster.ops.run("move", "start", HOST, "--to", "ie-1", "--offline").stdout
    assert f"next: rehome move seal {HOST}" in started and not ITEM_NAMES.search(started)
    cluster.advance(a, "landed")
    config = "the app's own config is not compared"
    assert re.search(f"(?m)^config +landing +ok .*{config}$", cluster.ops.run("move", "status", HOST).stdout)
    dumb = Terminal(cluster.ops, "move", "follow", HOST, "--verbose", kind="dumb")
    assert f"{config}): ok\n" in dumb.finish() and "warm-cache (that" in dumb.written
    assert "\x1b" not in dumb.written


def test_a_failure_names_its_item_with_a_sentence_and_says_where_the_app_is(cluster, a, b):
    b.rewire(app={"env": {"COLOUR": "red"}})
    screen = Terminal(cluster.ops, "move", "run", HOST, "--to", "uk-1").finish(4)
    assert f"The move to uk-1 was aborted: {HOST} runs on ie-1.\n" in screen and "COLOUR" in screen
    assert "`env-pin` is the check that the app would start with the same variables" in screen
    assert "[4/4]" not in screen and "warm-cache" not in screen and "Next:" in screen
