"""`rehome status` and `rehome instance list`."""
import contextlib
import json
import os
import pty
import re

from harness import HOST, editing, replace, until
from paged import Pager, wired
from standby import replicate

CRASHING = "crashing.example.com"


def on_terminal(box, *arguments, **environment):
    ours, theirs = pty.openpty()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    run = box.spawn(*arguments, stdout=theirs, env={**inherited, "TERM": "xterm", **environment})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            screen += piece
    os.close(ours)
    run.wait()
    return screen.decode().replace("\r\n", "\n")


def await_problem(cluster, kind):
    def found():
        return [each for each in cluster.ops.json("status", status=None)["problems"] if each["kind"] == kind]

    return until(found, kind)[0]


def listed(cluster, *filters):
    return [each["host"] for each in cluster.ops.json("instance", "list", *filters)]


def test_a_crashing_app_comes_first_with_its_command_and_is_red_only_on_a_terminal(cluster, a):
    assert cluster.ops.run("status").stdout.startswith("All is well.\n")
    broken = {**a.config["apps"]["ledger"], "command": ["/bin/false"], "port": cluster.free_port()}
    a.rewire(apps={"broken": broken})
    a.run("instance", "create", CRASHING, "--app", "broken")
    until(lambda: "keeps exiting" in await_problem(cluster, "app_unhealthy")["summary"])

    piped = cluster.ops.run("status", status=5).stdout
    assert re.match(rf"Problems: 1 error\n  error +{CRASHING}: the app keeps .*; restarts so far: \d+\n"
                    rf" +run on ie-1: rehome logs {CRASHING}\n", piped)
    assert re.search(r"\nie-1 +ie +\d+s ago +2 ", piped) and "1 healthy, 1 unhealthy" in piped
    assert "\x1b" not in piped + cluster.ops.run("instance", "list").stdout
    coloured = on_terminal(cluster.ops, "status")
    assert "\x1b[31m1 unhealthy\x1b[0m" in coloured and "\x1b[32m1 healthy\x1b[0m" in coloured
    assert "\x1b[31munhealthy\x1b[0m" in on_terminal(cluster.ops, "instance", "list")
    for plain in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert "\x1b" not in on_terminal(cluster.ops, "status", **plain)

    for filters in (["--problems"], ["--health", "unhealthy", "down"], ["--app", "broken", "--box", a.name]):
        assert listed(cluster, *filters) == [CRASHING]
    assert listed(cluster, "--health", "healthy") == [HOST] and listed(cluster, "--moving") == []
    assert "takes any of" in cluster.ops.run("instance", "list", "--health", "sick", status=2).stderr
    for option in ("--app", "--box"):
        assert "mistyped" in cluster.ops.refusal("instance", "list", option, "mistyped")["error"]
    a.run("instance", "stop", CRASHING)
    assert "1 healthy, 1 stopped" in cluster.ops.run("status").stdout


def test_a_standby_copy_shows_its_age_and_is_an_error_while_it_is_overdue(cluster, a):
    a.with_faults()
    replicate(a)
    row = rf"{HOST} +ledger +ie-1 +healthy +0 +[\d.]+ KiB +\d+s\n"
    until(lambda: re.search(row, cluster.ops.run("instance", "list").stdout))
    a.rewire(**wired(Pager(cluster, "down").be(outcome=1)))
    with a.blocked_at("standby.send/store.put/standby"):
        assert await_problem(cluster, "standby_overdue")["host"] == HOST
        assert await_problem(cluster, "pages_pending")["command"] == "rehome page list"
        assert ", overdue" in cluster.ops.run("instance", "list").stdout
    until(lambda: cluster.ops.json("status", status=None)["standby_overdue"] == 0)


def test_a_move_that_has_the_app_down_is_an_error_and_its_command_ends_it(cluster, a, b):
    cluster.advance(b, "sealed")
    shown = cluster.ops.run("status", status=5).stdout
    assert "the move waits for `flip`" in shown and re.search(r"ie-1 to uk-1 +offline +sealed +app down",
                                                              shown)
    assert listed(cluster, "--moving") == [HOST]
    cluster.ops.run(*await_problem(cluster, "app_down")["command"].split()[1:])
    assert cluster.ops.json("status")["health"] == {"healthy": 1}


def test_many_problems_fit_one_screen_and_nobodys_text_reaches_the_terminal(cluster, a):
    a.kill()
    record = cluster.record()
    hosts = [f"t{n:02}.example.com" for n in range(30)]
    for host in hosts:
        replace(cluster.record_file(host), json.dumps({**record, "host": host}))
    with editing(cluster.store / "fleet" / "ie-1.json") as entry:
        entry["hosts"] += [{"host": host, "problem": "\x1b[2J\nAll is well."} for host in hosts]
    screen = on_terminal(cluster.ops, "status")
    assert "\x1b[2J" not in screen and "\nAll is well" not in screen and screen.count("\n") < 30
    assert "`rehome status --all`" in screen
    assert cluster.ops.run("status", "--all", status=5).stdout.count("rehome logs") == 30

    with editing(cluster.store / "fleet" / "ie-1.json") as entry:
        entry["at"] = "2020-01-01T00:00:00Z"
    overview = cluster.ops.json("status", status=5)
    assert [each["command"] for each in overview["problems"]] == ["rehome box recover ie-1 --to DEST"]
    assert overview["health"] == {"unknown": 31}


def test_a_store_that_hangs_is_an_error_and_not_a_wait(s3, minio):
    cluster = s3(minio, proxy={}, timeout="1h")
    cluster.ops.configure(hooks={"store": {"plugin": "store-s3", "timeout": "1h"}})
    cluster.proxy.down = "silent"
    assert cluster.ops.json("status", status=1)["code"] == "store_unavailable"
