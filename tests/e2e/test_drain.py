"""Cordons and drains."""
import os
import signal

import pytest

from harness import HOST, IN_LANDING, read_json, snapshot, until
from tenants import Tenants


def results(report):
    return {each["host"].split(".")[0]: each["result"] for each in report["instances"]}


def test_a_cordoned_box_keeps_its_instances_and_takes_no_more(cluster, a, b):
    ops = cluster.ops
    for box in (a, b):
        assert ops.json("box", "cordon", box.name) == {"box": box.name, "cordoned": True}
    assert [box["cordoned"] for box in ops.json("box", "list")] == [True, True]
    for verb in ("start", "stage"):
        assert cluster.verb(verb, "--to", "uk", status=3)["code"] == "box_cordoned"
    assert b.refusal("instance", "create", "new.example.com", "--app", "ledger")["code"] == "box_cordoned"
    assert ops.refusal("box", "cordon", "nowhere")["code"] == "not_found"
    ops.run("box", "uncordon", b.name)
    cluster.advance(b, "landed")
    cluster.abort()
    assert until(a.serves) and cluster.move(b)["holder"] == b.name


@pytest.mark.long
@pytest.mark.thorough
def test_a_drain_with_agents_killed_moves_all_but_the_sick_one_and_loses_nothing(cluster, record_property):
    """REHOME_TEST_TENANTS=200 is the full size."""
    count = int(os.environ.get("REHOME_TEST_TENANTS", 10))
    tenants = Tenants(cluster, count)
    sick = tenants.hosts[count // 2]
    tenants.sicken(sick)
    status, report, kills, seconds = tenants.drain_roughly(kill_every=max(2, count // 20))
    assert (status, report["ok"], report["moved"], report["remaining"]) == (4, False, count - 1, 1), report
    [back] = [each for each in report["instances"] if each["result"] != "moved"]
    assert (back["host"], back["result"]) == (sick, "back") and "the probe failed" in back["reason"]
    assert [host for host, box in tenants.holders().items() if box == "ie-1"] == [sick]
    assert until(lambda: tenants.write(sick, 5_000)) and tenants.lost() == {} and kills >= 3
    until(lambda: all(cluster.view(host)["serving"] == "running" for host in tenants.hosts))
    writes = sum(map(len, tenants.acked.values()))
    record_property("figure", f"drain: {count} instances in {seconds:.0f} s, {kills} kills, {writes} writes")


def test_a_drain_stops_at_its_first_failure_and_goes_on_when_it_is_run_again(cluster):
    tenants = Tenants(cluster, 3, parallel=1)
    for host in tenants.hosts:
        tenants.sicken(host)
    assert sorted(results(tenants.drain(status=4)).values()) == ["back", "waiting", "waiting"]
    for file in cluster.witness.glob("only-*"):
        file.unlink()
    done = cluster.ops.run("box", "drain", "ie-1", "--to", "uk", "--parallel", 5)
    assert "moves.max_moves is 1" in done.stderr and "[3/3]" in done.stderr
    assert done.stdout.count(" moved ") == 3 and "3 of 3 left box ie-1" in done.stdout
    assert tenants.drain()["instances"] == [] and tenants.lost() == {}


def test_an_interrupted_offline_drain_is_taken_up_in_mid_move(cluster, a, b):
    with b.with_faults().blocked_at(IN_LANDING):
        drain = cluster.ops.spawn("box", "drain", a.name, "--to", b.name, "--offline")
        until(lambda: cluster.state() == "landing")
        drain.send_signal(signal.SIGINT)
        output, errors = drain.communicate()
    assert drain.returncode == 1 and "moving" in output and "run the drain again" in errors
    assert results(cluster.ops.json("box", "drain", a.name, "--to", b.name)) == {"acme": "moved"}
    assert b.entries() == [1]


def test_an_offline_drain_brings_an_app_that_fails_an_item_back_up(cluster, a, b):
    b.configure(app={"env": {"COLOUR": "red"}})
    [back] = cluster.ops.json("box", "drain", a.name, "--to", b.name, "--offline", status=4)["instances"]
    assert back["result"] == "back" and "COLOUR" in back["reason"] and until(a.serves)


def test_a_drain_does_not_wait_for_ever_for_a_box_that_dies(live):
    live.cluster.ops.configure(moves={"silent_after": "3s"})
    live.to_landing()
    [held] = live.cluster.ops.json("box", "drain", "ie-1", "--to", "uk", status=4)["instances"]
    assert held["result"] == "held_up" and "is silent" in held["reason"]


def test_destinations_are_chosen_by_their_room_and_a_dry_run_writes_nothing(cluster):
    source = cluster.box("ie-1", app={"port": None, "health": None, "command": ["sleep", "600"], "env": None})
    for name, size in (("uk-1", "100m"), ("uk-2", "90m")):
        cluster.mount(cluster.root / "volumes" / name, size)
        cluster.box(name, region="uk", data_dir=str(cluster.root / "volumes" / name), moves={"reserve": 0},
                    app={"port": None, "health": None, "env": None}).start()
    for number, mebibytes in enumerate([101, 60, 45, 35, 30]):
        folder = cluster.root / f"from-{number}"
        folder.mkdir()
        (folder / "bulk").write_bytes(b"x" * (mebibytes << 20))
        source.run("instance", "create", f"t{number}.example.com", "--app", "ledger", "--stopped",
                   "--from", folder)
    source.start()

    # A drain orders the instances by the sizes that the entry has when it begins.
    entry = cluster.store / "fleet" / "ie-1.json"
    until(lambda: sum(host["bytes"] > 0 for host in read_json(entry)["hosts"]) == 5)
    report = cluster.ops.json("box", "drain", "ie-1", "--to", "uk", "--dry-run", status=None)
    assert {each["host"][:2]: each["target"] for each in report["instances"]} == {
        "t0": None, "t1": "uk-1", "t2": "uk-2", "t3": "uk-2", "t4": "uk-1"}
    assert results(report)["t0"] == "refused" and not report["ok"]
    assert not (cluster.store / "cordons.json").exists() and cluster.ops.json("move", "list") == []


def test_a_drain_refuses_a_bad_destination_before_it_changes_anything(cluster, a, b):
    before = snapshot(cluster.store / "records")
    for source, to, code in [("ie-1", "ie-1", "already_there"), ("ie-1", "ie", "no_target_box"),
                             ("ie-1", "a/b", "invalid_destination"), ("nowhere", "uk", "not_found")]:
        assert cluster.ops.refusal("box", "drain", source, "--to", "uk", to)["code"] == code
    cluster.ops.run("box", "drain", "ie-1", "--to", "uk", "--parallel", "0", status=2)
    assert snapshot(cluster.store / "records") == before and not (cluster.store / "cordons.json").exists()
    b.stop()
    [refused] = cluster.ops.refusal("box", "drain", "ie-1", "--to", "uk")["instances"]
    assert (refused["host"], refused["result"]) == (HOST, "refused") and "no agent" in refused["reason"]


def test_a_drain_leaves_an_operators_offline_move_where_it_is(cluster, a, b):
    cluster.box("fr-1", region="fr").start()
    cluster.advance(b, "landed")
    for box in (a, b):
        [held] = cluster.ops.json("box", "drain", box.name, "--to", "fr", status=4)["instances"]
        assert (held["result"], cluster.state()) == ("held_up", "landed")


def test_an_offline_drain_gives_up_on_a_move_that_makes_no_progress(cluster, a, b):
    cluster.ops.configure(moves={"deadlines": {"cut": "5s"}})
    with b.with_faults().blocked_at(IN_LANDING):
        cluster.ops.run("box", "drain", a.name, "--to", b.name, "--offline", status=4)
    assert "abort" in [event["step"] for event in cluster.verb("log")] and until(a.serves)
