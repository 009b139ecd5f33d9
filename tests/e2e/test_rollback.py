"""Rollbacks, clean and dirty, and their races."""
import collections
import json
import os
import shutil
import time

import pytest

import ledger
from harness import HOST, REHOME, matching, read_json, replace, until


def returned(live):
    return matching(live.cluster.store, "lanes/*/ln_rb_*/*/*")


def abort_command(live):
    return f"{REHOME} --config {live.cluster.ops.file} move abort {HOST} >/dev/null"


def fail_probe_with_source_away(live):
    live.a.stop()
    live.sicken(live.b)
    live.await_state("rolling_back")


def test_writes_to_databases_files_and_timers_on_the_target_come_home(live):
    a, b = live.a, live.b
    (a.dir() / "big").write_bytes(os.urandom(2 << 20))
    (a.dir() / "doomed").write_text("x")
    live.sql(a, "CREATE TABLE ballast AS SELECT randomblob(2000000)")
    a.run("timer", "add", HOST, "old", "--every", "1d", "--post", "/timer/old")
    key = a.environment()["REHOME_INSTANCE_KEY"]
    live.to_probing()
    b.write(50)
    (b.dir() / "doomed").unlink()
    live.sql(b, "ATTACH 'new.db' AS new")
    live.sql(b, "CREATE TABLE new.t AS SELECT 7")
    b.run("timer", "remove", HOST, "old")
    b.run("timer", "add", HOST, "often", "--every", "100ms", "--post", "/timer/often")
    until(lambda: ledger.query(b.dir(), "SELECT * FROM firings"))
    upload = (b.dir() / "files/upload-50").read_bytes()
    fail_probe_with_source_away(live)
    live.await_phase("target", "returned")
    assert not a.serves() and not b.serves()
    assert 0 < sum(path.stat().st_size for path in returned(live)) < 200_000, "only what changed is sent"
    assert live.cluster.record()["incarnation"] in str(returned(live)[0])
    fired = ledger.query(b.dir(), "SELECT * FROM firings")

    # The source builds on its own copy, and needs none of what it sent but the carry.
    for path in live.cluster.staged("*.zst.age"):
        if "ln_rb_" not in str(path):
            path.unlink()
    a.start()
    last = live.end()
    assert (last["outcome"], last["warning"]) == ("rolled_back", "") and "HTTP status 503" in last["reason"]
    live.assert_only(a, [1, 50])
    assert (a.dir() / "files/upload-50").read_bytes() == upload and not (a.dir() / "doomed").exists()
    assert (a.dir() / "new.db").exists() and (a.dir() / "big").stat().st_size == 2 << 20
    assert [timer["name"] for timer in a.json("timer", "list", HOST)] == ["often"]
    firings = ledger.query(a.dir(), "SELECT * FROM firings")
    assert firings[:len(fired)] == fired and len({due for _, due, _ in firings}) == len(firings)
    assert a.environment()["REHOME_INSTANCE_KEY"] == key and live.cluster.record()["generation"] == 3
    assert a.parked("data/doomed") and b.parked("data/files/upload-50") and b.parked("*.rollback.json")
    assert [moment["box"] for moment in until(lambda: a.heard("after_rollback"))] == [a.name]
    assert [page["level"] for page in until(lambda: live.pages("rolled-back"))] == ["warning"]


@pytest.mark.parametrize("ran", [True, False])
def test_a_clean_rollback_sends_no_data_and_leaves_the_sources_copy_in_place(live, ran):
    inode = (live.a.dir() / "app.db").stat().st_ino
    if ran:
        live.to_probing()
        live.sicken(live.b)
    else:
        live.b.configure(hooks={"before_start": {"exec": ["false"]}})
        live.start()
    assert live.end()["outcome"] == "rolled_back"
    live.assert_only(live.a, [1])
    assert (live.a.dir() / "app.db").stat().st_ino == inode and live.a.parked("data") == []
    points = (live.b.faults / "points").read_text().split()
    assert ("landing/runtime.start" in points) == ran
    assert not [point for point in points if point.endswith("store.put/lanes")]


def test_a_change_of_timers_alone_comes_home_and_replaces_no_data(live):
    live.to_probing()
    timers = live.b.json("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    live.cluster.verb("abort")
    live.assert_only(live.a, [1])
    assert live.a.json("timer", "list", HOST) == timers and live.a.parked("data") == []


def test_a_schema_that_the_target_migrated_comes_home_with_a_warning(live):
    live.to_probing()
    live.sql(live.b, "ALTER TABLE ledger ADD COLUMN note")
    os.kill(live.b.json("instance", "show", HOST)["pid"], 9)
    last = live.end()
    assert "has exited" in last["reason"] and "the schema of app.db changed" in last["warning"]
    assert ledger.query(live.a.dir(), "SELECT n, note FROM ledger") == [(1, None)]


@pytest.mark.parametrize("dirty", [True, False])
def test_a_source_whose_copy_is_gone_lands_the_staged_one(live, dirty):
    live.to_probing()
    shutil.rmtree(live.a.home())
    if dirty:
        live.b.write(2)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 2] if dirty else [1])


def test_a_target_that_has_forgotten_what_it_received_returns_everything(live):
    live.to_probing()
    live.b.write(2)
    shutil.rmtree(live.b.data / "cache")
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 2])


def test_the_core_decides_a_rollback_where_the_role_is_off_and_the_source_stays_fenced(live):
    live.to_probing()
    live.b.write(2)
    live.b.configure(hooks={"rollback": "off"})
    live.a.configure(moves={"deadlines": {"release": "1ms"}})
    live.sicken(live.b)
    until(lambda: "the role rollback is not armed" in live.cluster.view()["waiting"])
    until(lambda: live.pages("release-overdue"))
    live.cluster.await_passes(live.a, "source")
    assert live.cluster.record()["holder"] == live.a.name and not live.a.serves()
    live.b.write(3)
    live.b.configure(hooks={"rollback": None})
    live.assert_only(live.a, [1, 2, 3])


def test_a_target_that_is_interrupted_while_it_pauses_the_route_does_not_stop_the_app(live):
    began = live.b.root / "began"
    live.b.configure(hooks={"route.pause": {"exec": ["/bin/sh", "-c", f"touch {began}; exec sleep 3600"]}})
    live.to_probing()
    live.cluster.verb("abort")
    until(began.exists)
    live.b.stop()
    assert live.b.serves()
    live.b.configure(hooks={"route.pause": {"exec": ["false"]}})
    live.b.start()
    live.assert_only(live.a, [1])


def test_a_forged_stop_report_does_not_let_the_source_start(live):
    live.to_probing()
    live.b.write(2)
    live.b.stop()
    forged = live.cluster.seal_file().with_name("stop.age")
    replace(forged, live.cluster.seal_file().read_bytes())
    live.cluster.verb("abort")
    assert "stop.age is unreadable" in live.await_stuck() and not live.a.serves()
    forged.unlink()
    live.resolve("retry")
    live.b.start()
    live.assert_only(live.a, [1, 2])


def test_nothing_is_returned_while_another_disk_holds_the_lane(live):
    live.to_probing()
    live.b.write(2)
    writer = live.cluster.seal_file().with_name("writer.json")
    replace(writer, json.dumps({"format": 1, "disk": "dk_other"}))
    live.cluster.verb("abort")
    until(lambda: "dk_other holds the return lane" in live.cluster.view()["waiting"])
    assert returned(live) == []
    writer.unlink()
    live.assert_only(live.a, [1, 2])


def test_cleaning_leaves_alone_what_the_move_did_not_make(live):
    a, b = live.a, live.b
    live.to_probing()
    fail_probe_with_source_away(live)
    live.await_phase("target", "released")
    b.dir().rename(b.root / "taken-away")
    b.dir().mkdir()
    theirs = [b.dir() / "theirs", b.home() / "app.env", b.home() / "notes"]
    for path in theirs:
        replace(path, "SOMEBODY=else\n")
    half_written = b.home() / ".settings.env.tmp"
    half_written.write_text("SECRET=")
    a.start()
    assert live.end()["outcome"] == "rolled_back"
    assert sorted(path for path in b.home().rglob("*") if path.is_file()) == sorted(theirs)
    assert b.parked("instance.key") and f"{b.dir()} is left alone" in b.log()


def test_an_abort_that_comes_before_the_commit_wins_and_the_commit_leaves_no_trace(live):
    # The target has decided to commit, from a record that the abort then replaces.
    script = f"curl -s --noproxy '*' -X POST http://127.0.0.1:{live.b.port}/write/2; {abort_command(live)}"
    live.b.configure(hooks={"route.resume": {"exec": ["/bin/sh", "-c", script]}})
    assert live.run(status=4)["last"]["outcome"] == "rolled_back"
    live.assert_only(live.a, [1, 2])
    assert "open" not in [event["step"] for event in live.cluster.verb("log")]
    assert not live.b.heard("after_open")


def test_a_commit_that_comes_before_an_abort_wins_and_the_abort_leaves_no_trace(live):
    # The abort asks the clock between its read and its write, and that lets the target go on to commit.
    go, record = live.cluster.root / "go", live.cluster.record_file()
    live.b.configure(hooks={"route.resume": {"exec": ["/bin/sh", "-c", f"test -e {go} || exit 75"]}})
    live.start()
    until(live.b.serves)
    live.a.rewire(hooks={"replica.digest": {"stub": "wait"}})
    script = f"""touch {go}; until grep -q '"step": *"open"' {record}; do sleep 0.01; done; echo {{}}"""
    late = live.cluster.box("late", hooks={"clock": {"exec": ["/bin/sh", "-c", script]}})
    assert late.refusal("move", "abort", HOST)["code"] == "already_open"
    live.a.configure(hooks={"replica.digest": None})
    live.assert_only(live.b, [1])
    assert "abort" not in [event["step"] for event in live.cluster.verb("log")]


def test_a_target_that_has_lost_its_registry_still_stops_and_returns_its_writes(live):
    timers = live.a.json("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    live.to_probing()
    live.b.write(2)
    with live.b.away():
        (live.b.data / "registry.db").unlink()
        live.cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert live.a.json("timer", "list", HOST) == timers


def test_writes_come_home_while_the_targets_data_store_is_out_of_reach(live):
    region = live.cluster.root / "uk-store"
    live.b.configure(data_store=str(region))
    live.to_probing()
    live.b.write(2)
    region.rename(region.with_name("away"))
    live.cluster.verb("abort")
    until(live.a.serves)
    assert live.a.entries() == [1, 2]
    region.with_name("away").rename(region)
    live.assert_only(live.a, [1, 2])


def test_an_abort_that_comes_before_probing_wins_and_the_app_never_starts(live):
    # The last item runs the version command, and the target then goes for `probing`.
    now = live.cluster.root / "abort-now"
    for box in (live.a, live.b):
        box.configure(app={"version": ["/bin/sh", "-c", f"test -e {now} && {abort_command(live)}; echo 1"]})
    live.to_landing()
    now.touch()
    live.b.start()
    assert live.end()["outcome"] == "aborted"
    live.assert_only(live.a, [1])
    assert "landing/runtime.start" not in (live.b.faults / "points").read_text()
    assert not {"landed", "probe"} & {event["step"] for event in live.cluster.verb("log")}


@pytest.mark.thorough
def test_aborts_at_any_moment_leave_one_holder_with_every_write(live, record_property):
    cluster = live.cluster
    load, outcomes = cluster.load(live.a, live.b), []
    for state in ["stopping", "landing", "landing", "probing", "probing", "open"] * 2:
        live.start()
        order = ["preparing", "stopping", "sealing", "landing", "probing", "open", "finishing", "none"]
        while order.index(cluster.state()) < order.index(state):
            time.sleep(0.001)
        aborted = cluster.ops.run("move", "abort", HOST, status=None).returncode == 0
        outcomes.append(live.end()["outcome"])
        assert (outcomes[-1] != "done") == aborted
        if not aborted:
            live.a, live.b = live.b, live.a
        until(lambda: not live.leftovers() and not live.b.home().exists())
        acked = len(load.acked)
        until(lambda: len(load.acked) > acked + 1)
        assert load.acked[-1][2] == live.a.port and load.lost(live.a.dir()) == []
        assert read_json(live.a.home() / "marker.json")["generation"] == cluster.record()["generation"]
    record_property("figure", f"aborts that raced a move: {dict(collections.Counter(outcomes))}")
