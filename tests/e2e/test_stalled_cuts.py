"""A cut that gets nowhere is given up, and the app serves on the source again."""
import contextlib
import getpass
import signal
import sqlite3
import threading

import pytest

from harness import HOST, until
from outages import crash
from s3_cluster import S3Live


def with_default_deadlines(live):
    for box in (live.a, live.b):
        box.rewire(moves={"deadlines": None})
    return live


def steps(cluster):
    return [(event["from"], event["to"]) for event in cluster.verb("log")]


def backup_of(box):
    db = sqlite3.connect(f"file:{box.dir()}/app.db?mode=ro", uri=True)
    db.execute("SELECT * FROM ledger").fetchall()
    return contextlib.closing(db)


@pytest.mark.thorough
def test_a_backup_that_comes_during_the_cut_puts_the_cut_off_until_it_has_gone(live):
    live.a.recording("route.pause", "route.point", "route.resume")
    live.to_stopping()
    with backup_of(live.a):
        live.unblock()
        with_default_deadlines(live).await_state("preparing")
        until(live.a.serves)
        live.a.write(2)
        until(lambda: "has the instance's data open" in live.cluster.view()["waiting"])
        assert [hook for hook in live.a.heard() if hook.startswith("route.")][-1] == "route.resume"
    assert live.end()["outcome"] == "done"
    live.assert_only(live.b, [1, 2])


@pytest.mark.thorough
def test_a_source_that_is_killed_as_it_puts_a_cut_off_serves_when_its_agent_is_back(live):
    live.to_stopping()
    with backup_of(live.a):
        (live.a.faults / "kill").write_text("source/registry.release_hold 1")
        live.unblock()
        with_default_deadlines(live)
        assert until(live.a.agent.poll) == -signal.SIGKILL and live.cluster.state() == "preparing"
        until(live.a.start().serves)
        live.a.write(2)
    live.assert_only(live.b, [1, 2])


def test_an_obstacle_that_shows_only_in_the_cut_ends_the_move_after_a_few_tries(live):
    live.a.rewire(hooks={"route.pause": {"exec": ["sh", "-c", "exit 75"]}},
                  moves={"deadlines": {"stall": "200ms"}})
    last = live.run(status=4)["last"]
    assert "moves.deadlines.stall" in last["reason"] and "the script of route.pause" in last["reason"]
    assert steps(live.cluster).count(("stopping", "preparing")) == 3
    live.assert_only(live.a, [1])


def test_a_source_serves_again_soon_after_the_targets_agent_has_died_in_the_cut(live):
    live.to_stopping()
    live.b.kill()
    live.unblock()
    live.a.rewire(moves={"deadlines": None})
    assert "box uk-1 gave no sign of life" in live.end()["reason"]
    until(live.a.serves)
    live.a.write(2)
    live.b.start()
    live.assert_only(live.a, [1, 2])


@pytest.mark.thorough
def test_the_app_is_not_stopped_for_a_target_whose_agent_has_died_just_before_the_cut(live):
    live.to_preparing()
    live.b.kill()
    pid = live.a.json("instance", "show", HOST)["pid"]
    live.a.rewire(moves={"deadlines": {"stall": "200ms"}})
    live.unblock()
    until(lambda: ("stopping", "preparing") in steps(live.cluster))
    live.a.write(2)
    assert live.a.json("instance", "show", HOST)["pid"] == pid
    live.a.rewire(moves={"deadlines": {"stall": "10m"}})
    live.b.start()
    live.assert_only(live.b, [1, 2])


@pytest.mark.parametrize("side, half", [("a", "seal"), ("b", "land")])
@pytest.mark.thorough
def test_a_cut_that_is_at_work_for_longer_than_a_stall_is_not_given_up(live, side, half):
    """The work goes on until the box has published more pulses than fit into the stall."""
    gate, place = live.cluster.root / "go-on", getattr(live, side)
    record = live.cluster.record_file()
    wait = f"grep -q '\"state\":\"preparing\",\"from' {record} || until test -e {gate}; do sleep 0.05; done"
    for box in (live.a, live.b):
        scripts = {"seal": f"cat {box.root}/item", "land": f"echo here >{box.root}/item"}
        scripts[half] = f"{wait}; {scripts[half]}" if box is place else scripts[half]
        box.rewire(items={"slow": {name: {"exec": ["sh", "-c", script]} for name, script in scripts.items()}},
                   moves={"deadlines": None})
    (live.a.root / "item").write_text("here\n")
    live.start()
    until(lambda: live.cluster.state() == ("stopping" if side == "a" else "landing"))
    pulse, seen = live.cluster.store / "moves" / HOST / live.id / f"progress.{place.name}.json", set()

    def has_pulsed_for_long():
        with contextlib.suppress(FileNotFoundError):
            seen.add(pulse.read_text())
        return len(seen) > 9 or live.cluster.state() == "none"

    until(has_pulsed_for_long)
    gate.touch()
    assert live.end()["outcome"] == "done"


@pytest.mark.parametrize("silent", ["every request", "writes", "the data store"])
@pytest.mark.thorough
def test_a_store_that_stops_answering_before_the_seal_gets_one_deadline_for_all_its_calls(s3, minio, silent):
    cluster = s3(minio, proxy={})
    live = with_default_deadlines(S3Live(cluster))
    live.to_preparing()
    answers = threading.Event()
    is_held = {"every request": lambda method, path: True, "writes": lambda method, path: method == "PUT",
               "the data store": lambda method, path: cluster.buckets["uk"] in path}[silent]

    def hold_up_once_the_app_is_stopped(method, path, _headers):
        if "source/runtime.stop" in (live.a.faults / "points").read_text() and is_held(method, path):
            answers.wait()

    cluster.proxy.gate = hold_up_once_the_app_is_stopped
    try:
        live.unblock()
        until(lambda: "source/runtime.stop" in (live.a.faults / "points").read_text())
        until(live.a.serves)
        assert "the cut cannot wait for it" in live.a.log()
        live.a.write(2)
    finally:
        answers.set()
    assert live.end()["outcome"] == "aborted" and live.a.entries() == [1, 2]


def test_an_app_that_crashes_after_its_cut_was_given_up_does_not_wait_for_the_store(s3, minio):
    live = S3Live(s3(minio, proxy={}, timeout="1h"))
    live.a.configure(hooks={"store": {"plugin": "store-s3", "timeout": "1h"}},
                     moves={"deadlines": {"outage": "1s"}})
    live.to_stopping()
    live.cluster.proxy.down = "silent"
    live.unblock()
    until(live.a.serves)
    until(lambda: "the cut is given up" in live.a.log())
    for _ in range(2):
        crash(live.a)
        until(live.a.serves)


def test_a_cut_goes_on_while_other_moves_take_up_every_work_slot(live):
    cluster, started = live.cluster, live.cluster.root / "started"
    started.mkdir()
    hang_for_others = f"grep -q {HOST} || {{ touch {started}/$$; exec sleep 3600; }}"
    idle = {"idle": {"command": ["/bin/sleep", "3600"], "user": getpass.getuser()}}
    before_cut = {"exec": ["/bin/sh", "-c", hang_for_others], "timeout": "1h"}
    live.a.rewire(apps=idle, hooks={"before_cut": before_cut})
    cluster.ops.configure(moves={"max_moves": 20})
    cluster.box("elsewhere", apps=idle).start()
    live.to_landing()
    for number in range(16):
        host = f"{number}.example.com"
        live.a.run("instance", "create", host, "--app", "idle", "--stopped")
        cluster.ops.run("move", "start", host, "--to", "elsewhere", "--offline")
    until(lambda: len(list(started.iterdir())) == 16, "sixteen turns that hang")
    live.b.start()
    assert live.end()["outcome"] == "done" and live.b.entries() == [1]
    live.a.stop()
