"""The move lock. Agents are dead here, so a move stays in the state that its start gave it."""
import json

import pytest

from harness import HOST, editing, fake, read_json, replace, until

LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def hosts(cluster):
    a = cluster.box("a", app={"port": "31000-31099"})
    b = cluster.box("b", app={"port": "31000-31099"})
    names = [HOST] + [f"tenant-{n}.example.com" for n in range(15)]
    for host in names:
        a.create("--stopped", host=host)
    a.start(), b.start()
    until((cluster.store / "proofs/a/b.json").exists)
    for box in (a, b):
        box.kill()
    return names


def start(cluster, host, status=0):
    return cluster.ops.json("move", "start", host, "--to", "b", "--offline", status=status)


def race(cluster, hosts):
    starts = [cluster.ops.spawn("--json", "move", "start", host, "--to", "b", "--offline") for host in hosts]
    answers = [(json.loads(each.communicate()[0]), each.returncode) for each in starts]
    assert {(answer.get("code"), status)
            for answer, status in answers} <= {(None, 0), ("too_many_moves", 3), ("move_in_flight", 3)}
    return sorted(answer["id"] for answer, status in answers if status == 0)


def slots(cluster):
    return read_json(cluster.store / "lock.json")["slots"]


def age_slots(cluster):
    with editing(cluster.store / "lock.json") as lock:
        for slot in lock["slots"]:
            slot["at"] = LONG_AGO


@pytest.mark.parametrize("max_moves, same_host, winners", [(1, True, 1), (1, False, 1), (3, False, 3),
                                                           (3, True, 1)])
def test_of_16_concurrent_starts_as_many_win_as_there_are_slots(cluster, hosts, max_moves, same_host,
                                                                winners):
    cluster.ops.configure(moves={"max_moves": max_moves})
    won = race(cluster, [HOST] * 16 if same_host else hosts)
    assert len(won) == winners
    assert sorted(slot["move"] for slot in slots(cluster)) == won
    assert sorted(view["id"] for view in cluster.ops.json("move", "list")) == won


def test_a_young_slot_counts_whatever_the_record_says_and_a_stale_one_is_taken_over(cluster, hosts):
    now = read_json(cluster.store / "fleet" / "a.json")["at"]
    slot = {"host": hosts[1], "move": "mv_never_written", "by": "somebody", "at": now}
    replace(cluster.store / "lock.json", json.dumps({"format": 1, "slots": [slot]}))
    cluster.ops.configure(hooks={"clock": {"stub": "ok", "result": {"now": now, "offset": 119_000}}})
    assert "somebody" in start(cluster, HOST, status=3)["error"]
    cluster.ops.configure(hooks={"clock": {"result": {"offset": 121_000}}})
    assert [start(cluster, HOST)["id"]] == [slot["move"] for slot in slots(cluster)]


@pytest.mark.parametrize("fate", ["stuck", "unreadable"])
def test_an_old_slot_counts_while_the_record_shows_its_move_but_not_once_it_is(cluster, hosts, fate):
    start(cluster, HOST)
    age_slots(cluster)
    assert start(cluster, hosts[1], status=3)["code"] == "too_many_moves"
    record = cluster.record()
    record["move"]["stuck"] = "a person is needed"
    replace(cluster.record_file(), json.dumps(record) if fate == "stuck" else "{")
    start(cluster, hosts[1])


def test_abort_keeps_the_slot_until_finish(cluster, hosts):
    start(cluster, HOST)
    cluster.verb("abort")
    assert start(cluster, hosts[1], status=3)["code"] == "too_many_moves"
    cluster.boxes[1].start()
    cluster.verb("finish", "--wait")
    assert slots(cluster) == []


def test_a_start_whose_record_write_errs_after_landing_has_succeeded(cluster, hosts):
    with cluster.ops.with_faults().blocked_at("core/store.put/records"):
        view = start(cluster, HOST)
    assert cluster.record()["move"]["id"] == view["id"] == slots(cluster)[0]["move"]
    assert (cluster.ops.faults / "points").read_text().count("core/store.put/records") == 1


def test_a_start_whose_record_write_errs_without_landing_keeps_its_slot(cluster, hosts):
    plugin = {"library": fake("lossy-store"), "config": {"loses": "records/"}}
    cluster.ops.configure(plugins={"lossy": plugin}, hooks={"store.put": "lossy"})
    refused = start(cluster, HOST, status=1)
    assert refused["code"] == "store_unavailable" and "may have taken effect" in refused["error"]
    assert cluster.state() == "none" and [slot["host"] for slot in slots(cluster)] == [HOST]
    cluster.ops.configure(hooks=None)
    assert start(cluster, hosts[1], status=3)["code"] == "too_many_moves"
    age_slots(cluster)
    start(cluster, hosts[1])
