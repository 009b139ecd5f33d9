"""Plugins and scripts that misbehave, and the helper processes that keep them from doing harm."""
import json
import os
from pathlib import Path

import pytest

from harness import HOST, fake, until

PAGE = json.dumps({"level": "incident", "host": HOST, "box": "a", "time": "2026-01-01T00:00:00Z"})


def unruly(box, does=None, **entry):
    config = {"pids": str(box.root / f"{does}.pids"), **({"does": does} if does else {})}
    return {"library": fake("unruly"), "config": config, **entry}


def noted(box, does):
    file = box.root / f"{does}.pids"
    return file.read_text().split() if file.exists() else []


def status_of(pid):
    """The name, state and parent of a process; nothing for one that has gone."""
    try:
        name, rest = Path(f"/proc/{pid}/stat").read_text().split("(", 1)[1].rsplit(")", 1)
    except OSError:
        return None, None, None
    return name, *rest.split()[:2]


def running(pids):
    return [pid for pid in pids if status_of(pid)[1] not in (None, "Z")]


def helpers_of(process):
    return [pid for pid in os.listdir("/proc")
            if pid.isdigit() and status_of(pid)[::2] == ("plugin-helper", str(process.pid))]


def page(box, status):
    return box.json("hooks", "call", "page", "--args", "-", input=PAGE, status=status)


def cause_a_page(box):
    marker = box.home() / "marker.json"
    box.run("instance", "stop", HOST)
    marker.rename(box.root / "marker")
    box.run("instance", "start", HOST, status=1)
    until(lambda: noted(box, "hang"))
    (box.root / "marker").rename(marker)
    until(box.serves)


def test_pagers_that_crash_flood_fork_and_hang_harm_no_move_and_die_with_the_agent(cluster, a, b):
    kinds = ["crash", "flood", "fork", "hang"]
    a.configure(plugins={does: unruly(a, does) for does in kinds}, hooks={"page": kinds})
    b.configure(plugins={does: unruly(b, does) for does in kinds}, hooks={"after_open": kinds})
    cause_a_page(a)
    assert cluster.move(b)["last"]["outcome"] == "done" and b.entries() == [1]

    for box, calls in ((a, 2), (b, 1)):
        until(lambda: len(noted(box, "hang")) >= 3 and len(noted(box, "fork")) == 3 * calls)
        until(lambda: box is b or "flood did not take" in box.log() and "crash did not take" in box.log())
        assert box.agent.poll() is None and "unruly" not in Path(f"/proc/{box.agent.pid}/maps").read_text()
        assert "plugin flood says too much" in box.log() and len(box.log()) < 100_000
        assert noted(box, "crash") and not running(noted(box, "crash") + noted(box, "flood"))
        left = noted(box, "fork") + noted(box, "hang") + helpers_of(box.agent)
        assert helpers_of(box.agent) and len(running(noted(box, "fork"))) == 3 * calls
        box.kill()
        until(lambda: not running(left))
    assert b.serves()


@pytest.mark.parametrize("does, timeout, reason", [
    ("crash", "60s", "plugin p crashed"),
    ("hang", "1s", "plugin p did not answer in time, and was killed"),
    ("flood", "60s", "plugin p flooded its output, and was killed"),
])
def test_a_call_that_loses_its_helper_has_an_unknown_outcome(cluster, does, timeout, reason):
    box = cluster.ops
    box.configure(plugins={"p": unruly(box, does)}, hooks={"page": {"plugin": "p", "timeout": timeout}})
    answer = page(box, 1)
    assert (answer["outcome"], answer["reason"]) == ("unknown", reason)
    assert noted(box, does) and not running(noted(box, does))


def test_libraries_that_crash_or_hang_as_they_load_do_not_keep_the_agent_from_its_work(cluster):
    plugins = {name: {"library": fake(f"{name}-load")} for name in ("crashing", "hanging")}
    box = cluster.box("a", plugins=plugins, hooks={"page": list(plugins)}).start()
    box.create()
    assert "cannot be loaded: plugin crashing crashed: signal 11" in box.log()
    assert f"plugin hanging ({fake('hanging-load')}) has not started yet" in box.log()
    helpers = until(lambda: helpers_of(box.agent))
    box.stop()
    assert not running(helpers)


def test_isolation_none_loads_a_leaf_plugin_in_the_process_that_calls_it(cluster):
    box = cluster.ops
    box.configure(plugins={"p": unruly(box, isolation="none")}, hooks={"page": "p"})
    command = box.spawn("--json", "hooks", "call", "page", "--args", "-", stdin=-1)
    assert f'"pid": {command.pid},' in command.communicate(PAGE)[0]
    cluster.children.remove(command)


@pytest.mark.parametrize("library", [fake("recorder"), "event-log"])
def test_a_plugin_with_a_hook_that_is_no_leaf_cannot_be_isolated(cluster, library):
    cluster.ops.configure(plugins={"p": {"library": library, "isolation": "process"}})
    (problem,) = cluster.ops.json("check", status=2)["problems"]
    assert "cannot be isolated: it provides log_event, which is not a leaf hook" in problem


def scripted(box, body, timeout="60s"):
    """The body can `leave` a process in a session of its own."""
    pids = box.root / "script.pids"
    leave = f"leave() {{ setsid sleep 600 & echo $$ $! >>{pids}; }}"
    box.configure(hooks={"page": {"exec": ["sh", "-c", f"{leave}; {body}"], "timeout": timeout}})


@pytest.mark.parametrize("body, timeout, outcome", [("leave", "60s", "ok"), ("leave; wait", "1s", "unknown")])
def test_a_script_leaves_no_process_when_it_ends_or_its_time_does(cluster, body, timeout, outcome):
    scripted(cluster.ops, body, timeout)
    assert page(cluster.ops, None)["outcome"] == outcome
    assert noted(cluster.ops, "script") and not running(noted(cluster.ops, "script"))


def test_a_script_leaves_no_process_when_its_caller_is_killed(cluster):
    box = cluster.ops
    scripted(box, "leave; wait")
    (box.root / "args").write_text(PAGE)
    command = box.spawn("hooks", "call", "page", "--args", box.root / "args")
    pids = until(lambda: noted(box, "script"))
    assert running(pids) == pids
    command.kill()
    until(lambda: not running(pids))


def test_a_scripts_output_is_bounded(cluster):
    scripted(cluster.ops, "yes | head -c 20000000; yes | head -c 20000000 >&2; exit 3")
    answer = page(cluster.ops, 1)
    assert answer["reason"] == "the script of page exited with status 3" and len(answer["cause"]) == 2000


def test_no_shell_reads_a_scripts_arguments_and_an_absent_program_is_named(cluster):
    words = "$HOME; * `id`"
    cluster.ops.configure(hooks={"page": {"exec": ["printf", '{"heard": "%s"}', words]}})
    assert page(cluster.ops, 0)["result"] == {"heard": words}
    cluster.ops.configure(hooks={"page": {"exec": ["./absent"]}})
    assert f"cannot find {cluster.ops.root}/absent" in page(cluster.ops, 1)["reason"]
