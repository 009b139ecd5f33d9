"""Moves through MinIO, with a bucket for control and one for each region."""
import concurrent.futures
import os
import time

import pytest
from harness import HOST, PATIENCE, sample, until
from s3_cluster import S3Live, wired_with
from s3_proxy import FAULTS

# With REHOME_TEST_OUTAGE=60 the outage is a whole minute, against the default timeouts.
OUTAGE = float(os.environ.get("REHOME_TEST_OUTAGE", 2))


def move_there_and_back_and_roll_back(live):
    """Under load: offline to b, live to a, and live to b again with a dirty rollback."""
    cluster, a, b = live.cluster, live.a, live.b
    ballast = os.urandom(5 << 20)
    (a.dir() / "ballast").write_bytes(ballast)
    load = cluster.load(a, b, rate=20)

    def await_writes_on(box):
        before = len(load.acked)
        until(lambda: len(load.acked) > before + 1 and load.acked[-1][2] == box.port, f"writes on {box.name}")

    await_writes_on(a)
    assert cluster.move(b)["last"]["outcome"] == "done"
    await_writes_on(b)
    there = cluster.verb("run", "--to", a.name)["last"]
    assert (there["outcome"], there["warning"]) == ("done", ""), there["reason"]
    await_writes_on(a)

    live.to_probing()
    await_writes_on(b)
    lane = cluster.record()["move"]["lane"]["id"]
    assert cluster.keys("uk", f"lanes/{HOST}/{lane}/"), "rounds go to the target's"
    a.stop()
    live.sicken(b)
    live.await_phase("target", "returned")
    assert cluster.keys("ie", f"lanes/{HOST}/ln_rb_"), "the return goes to the source's"
    assert not cluster.keys("uk", f"lanes/{HOST}/ln_rb_") + cluster.keys("control", "lanes/")
    a.start()
    assert live.end()["outcome"] == "rolled_back"
    await_writes_on(a)
    load.stop()
    assert load.lost(a.dir()) == [] and (a.dir() / "ballast").read_bytes() == ballast
    live.assert_only(a, a.entries())
    return there["pause_ms"]


def test_an_offline_move_a_live_move_and_a_dirty_rollback_go_over_tls(s3, minio_with_tls, record_property):
    pause = move_there_and_back_and_roll_back(S3Live(s3(minio_with_tls)))
    record_property("figure", f"a live move through MinIO over TLS paused for {pause} ms")


@pytest.mark.long
@pytest.mark.thorough
def test_they_lose_nothing_to_errors_resets_cuts_lost_replies_or_late_writes(s3, minio, record_property):
    cluster = s3(minio, proxy={"delay": 0.03, "fault_rate": 0.1})
    move_there_and_back_and_roll_back(S3Live(cluster))
    injected = cluster.proxy.injected
    assert min(injected[fault] for fault in FAULTS) > 5
    record_property("figure", f"three moves through S3 met {injected.total()} faults, and lost nothing")


def to_reverting(live):
    live.to_stopping()
    live.a.stop()
    live.cluster.verb("abort")


def to_rolling_back(live):
    live.to_probing()
    live.b.write(2)
    live.a.stop()
    live.cluster.verb("abort")
    live.await_phase("target", "returned")


def to_offline(state):
    return lambda live: live.cluster.advance(live.b, state)


# How a move gets to each state, and how the store is down there. No live move rests in sealed or landed.
STATES = {
    "preparing": (S3Live.to_preparing, "silent"), "stopping": (S3Live.to_stopping, "reset"),
    "sealing": (S3Live.to_sealing, "503"), "sealed": (to_offline("sealed"), "reset"),
    "landing": (S3Live.to_landing, "503"), "landed": (to_offline("landed"), "silent"),
    "probing": (S3Live.to_probing, "reset"), "open": (S3Live.to_open, "503"),
    "finishing": (S3Live.to_finishing, "silent"), "reverting": (to_reverting, "reset"),
    "rolling_back": (to_rolling_back, "503"),
}


def outlast_an_outage(cluster, state):
    reach, how = STATES[state]
    cluster.ops.configure(store=cluster.server.url(cluster.buckets["control"]))
    live = S3Live(cluster)
    boxes = live.a, live.b
    if OUTAGE < 60:
        live.a.rewire(moves={"deadlines": {"outage": "500ms"}})
    reach(live)
    assert cluster.state() == state
    serving = [box for box in boxes if box.serves()]
    assert serving or state not in ("preparing", "probing", "open", "finishing")

    # A silence has to outlast the timeout of 10 s.
    cluster.proxy.down, end = how, time.monotonic() + max(OUTAGE, 11 if how == "silent" else 0)
    live.unblock()
    for box in boxes:
        if not box.agent:
            box.start()
    load = cluster.load(*boxes, rate=10, first=100)

    def has_lasted():
        assert all(box.serves() for box in serving), f"an app stopped serving in {state}"
        return time.monotonic() > end

    until(has_lasted, patience=2 * OUTAGE + PATIENCE)
    if state in ("stopping", "sealing"):
        until(live.a.serves, "a source that gives the cut up")
    cluster.proxy.down = None

    if state == "probing":
        live.b.configure(app={"health": {"soak": "0s"}})
    if state in ("sealed", "landed"):
        cluster.verb("follow")
    outcome = live.end()["outcome"]
    holder = live.b if outcome == "done" else live.a
    until(holder.serves)
    load.stop()
    entries = holder.entries()
    assert load.lost(holder.dir()) == [] and 1 in entries and (2 in entries or state != "rolling_back")
    live.assert_only(holder, entries)
    for box in boxes:
        box.kill()
    return outcome


@pytest.mark.long
def test_in_every_state_an_outage_stops_no_serving_app_and_the_move_then_goes_on_or_back(s3, minio):
    brief = {"retry_for": "200ms"} if OUTAGE < 60 else {}
    with concurrent.futures.ThreadPoolExecutor(4 if brief else len(STATES)) as pool:
        states = sample(STATES, 2)
        clusters = [s3(minio, proxy={}, **brief) for _ in states]
        outcomes = dict(zip(states, pool.map(outlast_an_outage, clusters, states)))
    undone = {**dict.fromkeys(["stopping", "sealing", "reverting"], "aborted"), "rolling_back": "rolled_back"}
    assert outcomes == {state: undone.get(state, "done") for state in states}


@pytest.mark.parametrize("side, other, mode", [("b", "ie", []), ("a", "uk", ["--offline"])])
def test_no_app_is_stopped_while_a_box_cannot_use_the_bucket_that_it_would_need(s3, minio, side, other, mode):
    cluster = s3(minio)
    live = S3Live(cluster)
    wrong = {"bucket": cluster.buckets[other], **cluster.settings, "secret_access_key": "not the secret"}
    getattr(live, side).rewire(plugins=wired_with(stores=[wrong]))
    pid = live.a.json("instance", "show", HOST)["pid"]
    cluster.verb("start", "--to", live.b.name, *mode)
    until(lambda: "cannot use the data store of box" in cluster.view()["waiting"])
    assert live.a.json("instance", "show", HOST)["pid"] == pid
    getattr(live, side).rewire(plugins=wired_with(stores=None))
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_bucket_without_conditions_carries_a_move_from_a_box_with_only_directories(cluster, a, s3, minio):
    bulk = s3(minio, proxy={})
    bulk.proxy.conditions = "missing"
    access = wired_with(stores=[{"bucket": bulk.buckets["uk"], **bulk.settings}])
    a.rewire(plugins=access)
    b = cluster.box("uk-1", region="uk", data_store=bulk.url("uk"), plugins=access).start()
    assert "serves for bulk data" in b.json("check")["notes"][0]
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done" and b.entries() == [1]
    assert [path for method, path in bulk.proxy.requests if method == "PUT" and "/lanes/" in path]
    assert cluster.move(a)["last"]["outcome"] == "done" and a.entries() == [1]
