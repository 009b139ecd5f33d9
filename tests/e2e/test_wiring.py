"""Plugins through the real loader, and wiring that changes with no rebuild."""
import json
import os

import pytest

from harness import HOST, fake, until

BROKEN = {
    "other-major": "built for ABI version 2",
    "newer-minor": "needs ABI version 1.99",
    "no-symbol": "does not export the symbol rehome_plugin_entry",
    "short-struct": "description lacks",
    "serial-store": "REHOME_REENTRANT",
    "failing-start": "failed to start: its licence server is down",
    "absent": "no such file",
    "no-library": "not a shared library",
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_plugin_gets_an_error_that_names_the_file_and_the_cause(cluster, name):
    library = fake(name)
    if name == "no-library":
        library = str(cluster.root / "notes.so")
        (cluster.root / "notes.so").write_text("This is no library at all.\n" * 10)
    box = cluster.box("a", plugins={"extra": {"library": library}}, hooks={"before_cut": "extra"})
    checked = box.json("check", status=2)
    assert not checked["ok"]
    assert [
        problem for problem in checked["problems"]
        if library in problem and BROKEN[name] in problem and f"{box.file}:" in problem
    ]


def test_a_provider_that_failed_to_start_refuses_and_never_counts_as_off(cluster, a, b):
    a.kill()
    cluster.verb("start", "--to", b.name, "--offline")
    a.configure(plugins={"extra": {"library": fake("failing-start")}}, hooks={"before_cut": "extra"})
    a.start()
    until(lambda: "before_cut" in cluster.view()["waiting"])
    assert a.serves()


def test_check_passes_a_plain_box_and_hooks_says_where_each_provider_was_set(cluster):
    box = cluster.box("a", hooks={"landing.timers": {"stub": "ok"}})
    checked = box.json("check")
    assert (checked["ok"], checked["problems"]) == (True, [])
    armed = {role for role, state in checked["roles"].items() if state["armed"]}
    assert armed == {"source", "sealer", "landing", "rollback", "watch"}
    hooks = {line["hook"]: line for line in box.json("hooks")}
    assert hooks["landing.timers"]["provider"] == "stub: ok" and str(
        box.file) in hooks["landing.timers"]["origin"]
    assert hooks["landing.db"]["provider"] == "landing" and "wiring.yaml:" in hooks["landing.db"]["origin"]
    assert hooks["page"]["provider"] == "off" and "subject" in hooks["page"]["args"]["properties"]


@pytest.mark.parametrize("hook", ["landing.timers", "replica.verify", "registry.release_hold"])
def test_turning_off_a_hook_that_landing_needs_makes_check_name_it_and_start_refuse(cluster, a, b, hook):
    b.configure(hooks={hook: "off"})
    assert b.json("check", status=2)["roles"]["landing"] == {"armed": False, "missing": [hook]}
    assert hook in b.run("check", status=2).stdout
    assert "landing" not in next(box for box in b.json("box", "list") if box["box"] == b.name)["roles"]
    refused = cluster.move(b, status=3)
    assert refused["code"] == "not_armed" and hook in refused["error"] and a.serves()


def test_a_stubbed_item_reads_stubbed_and_lets_the_move_go_on(cluster, a, b):
    b.configure(hooks={"landing.timers": {"stub": "ok"}, "runtime.version": {"stub": "ok"}})
    view = cluster.advance(b, "landed")
    assert [item["id"] for item in view["items"] if item["status"] == "stubbed"] == ["timers", "release"]
    assert [report["role"] for report in view["reports"] if report["stubbed"]] == ["target"]
    assert [item["id"] for item in cluster.advance(b, "open")["items"]
            if item["status"] == "stubbed"] == ["timers", "release"]
    assert cluster.verb("follow")["last"]["outcome"] == "done"


@pytest.mark.parametrize("outcome, status", [("wait", "waiting"), ("fail", "failed")])
def test_a_stub_that_is_wired_after_the_stop_can_wait_or_fail(cluster, a, b, outcome, status):
    cluster.advance(b, "sealed")
    b.configure(hooks={"landing.db": {"stub": outcome}})
    cluster.verb("flip")
    until(lambda: "stubbed" in cluster.item("db")["detail"])
    assert cluster.item("db")["status"] == status and not b.dir().exists()


def test_a_stubbed_safety_hook_is_refused_unless_that_is_allowed_and_then_reads_stubbed(cluster, a):
    b = cluster.box("b", hooks={"replica.verify": {"stub": "ok"}})
    for command in ("check", "agent"):
        refused = b.run(command, status=2).stderr
        assert "replica.verify" in refused and "allow_unsafe_stubs" in refused
    b.configure(allow_unsafe_stubs=True)
    cluster.advance(b.start(), "landed")
    cluster.await_passes(b, "target")
    assert cluster.item("db")["status"] == "stubbed"


@pytest.mark.parametrize("hook, key, reason", [
    ("route.pause", f"records/{HOST}.json", "only the core"),
    ("route.pause", "lock.json", "only the core"),
    ("before_cut", "", "threw an exception"),
])
def test_a_plugin_cannot_write_a_record_or_the_lock_or_throw_into_the_host(cluster, a, b, hook, key, reason):
    a.configure(plugins={"rogue": {"library": fake("rogue"), "config": {"key": key}}}, hooks={hook: "rogue"})
    cluster.verb("start", "--to", b.name, "--offline")
    before = [(cluster.store / name).read_bytes() for name in (f"records/{HOST}.json", "lock.json")]
    until(lambda: reason in cluster.view()["waiting"])
    assert [(cluster.store / name).read_bytes() for name in (f"records/{HOST}.json", "lock.json")] == before
    assert a.serves() and "cheese" not in json.dumps(cluster.view())


def test_a_role_cannot_propose_a_step_that_the_table_does_not_have(cluster, a, b):
    a.configure(plugins={"rogue": {"library": fake("rogue")}}, hooks={"source": "rogue"})
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: "may not take the step open in state stopping" in a.log())
    assert cluster.state() == "stopping"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return {"exec": [str(path)], "timeout": "60s"}


def test_scripts_get_json_and_can_hold_up_the_cut_and_mend_the_target(cluster, a, b):
    verdict = cluster.root / "verdict"
    verdict.write_text("75")
    a.configure(
        hooks={
            "before_cut": script(a.root / "cut", f"cat >{a.root}/args; echo RAW >&2; exit $(cat {verdict})")
        })
    b.configure(hooks={"before_start": script(b.root / "mend", f"echo mended >>{b.dir()}/config")})
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: "asks to wait" in cluster.view()["waiting"])
    verdict.write_text("1")
    until(lambda: "exited with status 1" in cluster.view()["waiting"])
    assert cluster.view()["failed"] and "RAW" not in json.dumps(
        cluster.view()) and "RAW" in a.log() and a.serves()
    verdict.write_text("0")
    until(lambda: not cluster.view()["failed"])
    cluster.verb("follow")
    assert json.loads((a.root / "args").read_text())["target"] == b.name
    assert (b.dir() / "config").read_text() == "mended\n" and b.parked("*") == []


def test_every_provider_of_an_observer_hears_and_a_hanging_one_holds_nothing_up(cluster, a, b):
    a.recording("log_event").configure(hooks={"log_event": ["event-log", "recorder"]})
    os.mkfifo(b.root / "never")
    b.configure(hooks={"after_open": script(b.root / "hang", f"read line <{b.root}/never")})
    cluster.move(b)
    assert [event["step"] for event in until(lambda: a.heard("log_event"))] == ["sealed"]
    b.stop()


def test_events_wait_out_an_outage_in_the_outbox(cluster, a, b):
    a.configure(hooks={"log_event": {"stub": "wait"}})
    cluster.advance(b, "sealed")
    (queued,) = until(lambda: list((a.data / "outbox" / "events").glob("*.json")))
    logged = cluster.store / "events" / HOST / f"{json.loads(queued.read_text())['revision']:010}.json"
    assert not logged.exists()
    a.configure(hooks=None)
    until(lambda: logged.exists() and not queued.exists())
