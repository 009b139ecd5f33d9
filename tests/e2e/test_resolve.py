"""Each cause of being stuck, and each way out of that and of a dead box."""
import os
import shutil
import subprocess

import pytest

from harness import HOST, PATIENCE, end_supervisor, read_json, replace, until


def power_off(box):
    if box.agent:
        box.kill()
    for state in box.data.glob("run/*/process.json"):
        end_supervisor(read_json(state)["supervisor"])


def vanish_database(live):
    live.b.stop()
    live.cluster.verb("abort")
    database, kept = live.b.dir() / "app.db", live.b.root / "kept.db"
    database.rename(kept)
    live.b.start()
    return lambda: kept.rename(database)


def change_after_stop_report(live):
    live.block(live.b, "rollback/replica.send")
    live.cluster.verb("abort")
    live.await_phase("target", "returning")
    (live.b.dir() / "late").write_text("x")
    live.unblock()
    return (live.b.dir() / "late").unlink


def exceed_the_archive(live):
    deep = live.b.dir().joinpath(*["d"] * 300)
    deep.mkdir(parents=True)
    live.cluster.verb("abort")
    return lambda: shutil.rmtree(live.b.dir() / "d")


def change_the_sources_copy(live):
    (live.a.dir() / "late").write_text("x")
    live.cluster.verb("abort")
    return (live.a.dir() / "late").unlink


CAUSES = [(vanish_database, "app.db has vanished"),
          (change_after_stop_report, "changed since its stop report"),
          (exceed_the_archive, "cannot be returned"), (change_the_sources_copy, "is not what was sealed")]


@pytest.mark.parametrize("cause, words", CAUSES, ids=[cause.__name__ for cause, _ in CAUSES])
def test_a_stuck_rollback_keeps_all_data_pages_once_an_epoch_and_goes_on_once_mended(live, cause, words):
    live.to_probing()
    live.b.write(2)
    mend = cause(live)
    assert words in live.await_stuck()
    assert "resolve" in live.cluster.ops.run("move", "follow", HOST, status=4).stderr
    assert not live.a.serves() and not live.b.serves() and live.a.dir().exists() and live.b.dir().exists()
    assert live.resolve("retry")["stuck"] is None
    assert words in live.await_stuck()
    until(lambda: len(live.pages("stuck")) == 2)
    mend()
    live.resolve("retry")
    live.assert_only(live.a, [1, 2])
    assert len({page["key"] for page in live.pages("stuck")}) == len(live.pages("stuck")) == 2
    until(lambda: len(live.pages("stuck", firing=False)) == 2)
    assert [page["key"] for page in live.pages("stuck", firing=False)] == [
        page["key"] for page in live.pages("stuck")]


def test_a_stuck_move_holds_no_slot_and_a_stuck_target_can_be_given_up(live):
    live.to_probing()
    live.b.write(2)
    vanish_database(live)
    live.await_stuck()
    live.a.configure(app={"port": f"{live.a.port}-{live.a.port + 1}"})
    live.a.create("--stopped", host="other.example.com")
    plan = live.a.json("move", "start", "other.example.com", "--to", live.b.name, "--dry-run", status=None)
    assert "too_many_moves" not in [blocker["code"] for blocker in plan["blockers"]]
    live.a.run("instance", "delete", "other.example.com")
    live.resolve("target-lost")
    live.assert_only(live.a, [1])
    assert live.b.parked("data/app.db-wal")


def test_a_source_whose_changed_copy_is_moved_aside_lands_the_return_on_the_staged_one(live):
    live.to_probing()
    live.b.write(2)
    change_the_sources_copy(live)
    live.await_stuck()
    assert live.resolve("target-lost", status=3)["code"] == "already_returned"
    live.a.dir().rename(live.a.root / "aside")
    live.resolve("retry")
    live.assert_only(live.a, [1, 2])


@pytest.mark.parametrize("how", ["retry", "accept-difference"])
def test_an_audit_that_differs_is_stuck_while_the_target_serves(live, how):
    live.to_open()
    (live.a.dir() / "late").write_text("x")
    live.a.start()
    assert "the audit finds" in live.await_stuck() and live.cluster.item("audit")["status"] == "failed"
    assert live.cluster.verb("finish", status=3)["code"] == "not_settled"
    live.b.write(2)
    if how == "retry":
        (live.a.dir() / "late").unlink()
    else:
        assert live.cluster.verb("resolve", "--accept-difference", status=3)["code"] == "confirmation_needed"
    live.resolve(how)
    live.assert_only(live.b, [1, 2])
    last = live.end()
    assert (last["outcome"], "differs" in last["warning"]) == ("done", how != "retry")
    assert bool(live.a.parked("data/late")) == (how != "retry")


def test_with_a_dead_target_in_probing_the_source_recovers_and_the_target_parks_when_it_returns(live):
    live.to_probing()
    live.b.write(2)
    power_off(live.b)
    shown = live.cluster.ops.run("move", "resolve", HOST, "--target-lost", "--yes").stderr
    assert "every write that the app took on uk-1 is lost" in shown
    last = live.end()
    assert (last["outcome"], last["lost"]) == ("rolled_back", ["uk-1"])
    live.a.write(3)
    live.b.start()
    live.assert_only(live.a, [1, 3])
    assert live.b.parked("data/app.db") and "started as process" not in live.b.log()


def test_a_lost_target_whose_app_still_ran_stops_it_when_its_agent_returns(live):
    live.to_probing()
    live.b.kill()
    live.a.stop()
    live.resolve("target-lost")
    live.b.start()
    until(lambda: not live.b.serves())
    live.a.start()
    live.assert_only(live.a, [1])


def test_a_target_that_dies_after_its_return_is_not_needed_and_can_be_given_up_at_no_loss(live):
    live.to_probing()
    live.b.write(2)
    live.a.stop()
    live.cluster.verb("abort")
    live.await_phase("target", "returned")
    power_off(live.b)
    live.a.start()
    until(lambda: live.cluster.record()["move"]["rollback"]["recovered"])
    assert "no write is lost" in live.cluster.verb("resolve", "--target-lost", status=3)["error"]
    live.resolve("target-lost")
    live.end()
    live.b.start()
    live.assert_only(live.a, [1, 2])


def to_unrecorded_seal(live):
    replace(live.a.faults / "kill", "sealer/store.put/seal 1")
    live.start()
    live.a.agent.wait(PATIENCE)
    assert live.cluster.state() == "stopping"


def to_reverting(live):
    live.to_landing()
    power_off(live.a)
    live.cluster.verb("abort")
    live.b.start()
    live.await_phase("target", "reverted")


def to_rolling_back(live):
    live.to_probing()
    live.b.write(2)
    power_off(live.a)
    live.cluster.verb("abort")
    live.await_phase("target", "returned")


@pytest.mark.parametrize(
    "state", ["unrecorded_seal", "landing", "probing", "open", "finishing", "reverting", "rolling_back"])
def test_with_a_dead_source_and_a_seal_the_move_goes_forward_and_the_source_parks_on_return(live, state):
    getattr(live, f"to_{state}", lambda: globals()[f"to_{state}"](live))()
    power_off(live.a)
    live.unblock()
    live.resolve("source-lost")
    live.b.configure(app={"health": {"soak": "0s"}})
    if not live.b.agent:
        live.b.start()
    last = live.end()
    assert (last["outcome"], last["lost"], last["reason"]) == ("done", ["ie-1"], "")
    until(live.b.serves)
    live.b.write(3)
    live.a.start()
    live.assert_only(live.b, [1, 2, 3] if state == "rolling_back" else [1, 3])
    assert len(live.a.parked("data/app.db")) == 1


@pytest.mark.parametrize("state", ["preparing", "stopping", "sealing"])
def test_with_a_dead_source_and_no_seal_the_move_ends_and_its_copy_is_still_the_instance(live, state):
    getattr(live, f"to_{state}")()
    power_off(live.a)
    live.unblock()
    view = live.resolve("source-lost")
    assert (view["state"], view["last"]["outcome"], view["holder"]) == ("none", "aborted", "ie-1")
    until(lambda: live.b.registry("SELECT * FROM instances") == [])
    live.a.start()
    live.assert_only(live.a, [1])


def test_a_source_that_dies_after_it_has_recovered_keeps_the_instance(live):
    to_rolling_back(live)
    live.b.stop()
    live.a.start()
    until(live.a.serves)
    live.a.write(3)
    power_off(live.a)
    assert live.resolve("source-lost")["last"]["outcome"] == "rolled_back"
    live.a.start()
    live.b.start()
    live.assert_only(live.a, [1, 2, 3])


def test_a_source_that_dies_as_it_records_its_recovery_serves_the_returned_writes(live):
    to_rolling_back(live)
    (live.a.faults / "points").write_text("")
    replace(live.a.faults / "kill", "core/store.put/records 1")
    live.a.start().agent.wait(PATIENCE)
    assert live.cluster.record()["move"]["rollback"]["recovered"] and not live.a.serves()
    assert live.resolve("source-lost")["last"]["outcome"] == "rolled_back"
    live.a.start()
    live.assert_only(live.a, [1, 2])


def test_with_the_source_lost_a_failed_probe_keeps_the_only_copy_where_it_is(live):
    live.to_probing()
    live.b.write(2)
    power_off(live.a)
    assert not live.resolve("source-lost")["can_abort"]
    assert live.cluster.verb("abort", status=3)["code"] == "wrong_state"
    os.kill(live.b.json("instance", "show", HOST)["pid"], 9)
    assert live.end()["outcome"] == "done"
    until(live.b.serves)
    assert live.b.entries() == [1, 2]


@pytest.mark.parametrize("state", ["sealed", "landed", "open"])
def test_an_offline_move_goes_on_without_its_dead_source(live, state):
    if state == "open":
        live.cluster.advance(live.b, "landed")
        power_off(live.a)
        live.cluster.verb("open")
    else:
        live.cluster.advance(live.b, state)
        power_off(live.a)
    live.resolve("source-lost")
    assert live.cluster.verb("follow")["last"]["outcome"] == "done"
    live.a.start()
    live.assert_only(live.b, [1])


@pytest.mark.parametrize("gone", [None, "staged", "parked"])
def test_an_offline_move_whose_target_dies_at_open_goes_back_from_either_copy(live, gone):
    live.cluster.advance(live.b, "landed")
    power_off(live.b)
    live.cluster.verb("open")
    live.await_phase("source", "parked")
    (parked,) = live.a.parked("data/app.db")
    assert live.cluster.staged("files-*.zst.age")
    if gone == "staged":  # As by a target that opened while the operator was declaring it lost.
        for path in live.cluster.staged("files-*.zst.age"):
            path.unlink()
    if gone == "parked":
        parked.unlink()
    live.resolve("target-lost")
    assert live.end()["outcome"] == "rolled_back"
    assert parked.exists() == (gone != "parked")
    live.b.start()
    live.assert_only(live.a, [1])


def test_a_dead_box_of_the_region_that_has_no_data_is_passed_over(live):
    bystander = live.cluster.box("ie-2", region="ie").start()
    live.block(live.a, "source/runtime.stop")
    live.cluster.verb("start", "--to", live.b.name, "--offline")
    bystander.stop()
    assert live.resolve("source-lost")["lost"] == ["ie-2"]
    assert "still heard from" in live.resolve("source-lost", status=3)["error"]
    live.unblock()
    assert live.cluster.verb("follow")["last"]["outcome"] == "done"
    bystander.start()
    live.assert_only(live.b, [1])


def test_a_database_that_the_app_deleted_on_the_target_can_be_accepted_as_gone(live):
    subprocess.run(["sqlite3", live.a.dir() / "tenant.db", "CREATE TABLE t(x)"], check=True)
    live.to_probing()
    live.b.write(2)
    (live.b.dir() / "tenant.db").unlink()
    live.cluster.verb("abort")
    assert "tenant.db has vanished" in live.await_stuck() and live.cluster.view()["serving"] == "stopped"
    live.resolve("accept-difference")
    live.assert_only(live.a, [1, 2])
    assert not (live.a.dir() / "tenant.db").exists() and live.a.parked("data/tenant.db")


@pytest.mark.thorough
def test_a_return_that_cannot_land_can_be_given_up_for_the_sources_own_copy(live):
    live.to_probing()
    live.b.write(2)
    live.a.stop()
    live.cluster.verb("abort")
    live.await_phase("target", "returned")
    for path in live.cluster.staged("*.zst.age"):
        path.unlink()
    live.a.start()
    live.await_stuck()
    live.resolve("target-lost")
    live.assert_only(live.a, [1])
    assert live.b.parked("data/app.db")


@pytest.mark.thorough
def test_a_copy_that_is_put_back_is_used_when_the_staged_one_is_gone(live):
    live.to_probing()
    live.a.home().rename(live.a.root / "aside")
    for path in live.cluster.staged("*.zst.age"):
        path.unlink()
    live.cluster.verb("abort")
    live.await_stuck()
    shutil.rmtree(live.a.home(), ignore_errors=True)
    (live.a.root / "aside").rename(live.a.home())
    live.resolve("retry")
    live.assert_only(live.a, [1])


def test_the_source_takes_no_write_before_the_record_says_that_it_has_recovered(live):
    to_rolling_back(live)
    (live.a.faults / "points").write_text("")
    replace(live.a.faults / "kill", "rollback/runtime.start 1")
    live.a.start().agent.wait(PATIENCE)
    until(live.a.serves)
    assert live.cluster.record()["move"]["rollback"]["recovered"]


@pytest.mark.parametrize("holder", ["a", "b"])
def test_with_both_boxes_lost_the_holder_serves_its_own_copy_when_it_returns(live, holder):
    if holder == "b":
        to_rolling_back(live)
    else:
        live.to_probing()
        live.b.write(2)
    for box in (live.a, live.b):
        power_off(box)
    live.resolve("source-lost")
    warned = live.cluster.verb("resolve", "--target-lost", status=3)["error"]
    assert ("took on uk-1 is lost" if holder == "a" else "only on uk-1") in warned
    assert live.resolve("target-lost")["state"] == "none"
    live.a.start()
    live.b.start()
    live.assert_only(getattr(live, holder), [1] if holder == "a" else [1, 2])


@pytest.mark.parametrize("point", ["role.marker", "source.journal.released"])
def test_a_source_that_is_lost_amid_a_revert_serves_again_after_a_second_abort(live, point):
    live.cluster.advance(live.b, "landed")
    replace(live.a.faults / "kill", f"{point} 1")
    live.cluster.verb("abort")
    until(live.a.agent.poll)
    power_off(live.a)
    # As if they came just after the command had looked.
    for role in ("source", "sealer"):
        live.cluster.seal_file().with_name(f"{role}.{live.a.name}.json").unlink()
    assert live.resolve("source-lost")["state"] == "landing"
    live.cluster.abort()
    live.a.start()
    live.assert_only(live.a, [1])


def test_a_source_that_was_lost_twice_serves_again_and_keeps_trying_its_route(live):
    up = live.cluster.root / "router-is-up"
    live.a.configure(hooks={"route.resume": {"exec": ["/bin/sh", "-c", f"test -e {up} && rm {up}"]}})
    live.to_sealing()
    power_off(live.a)
    live.unblock()
    live.resolve("source-lost")
    until(lambda: live.b.registry("SELECT * FROM instances") == [])
    live.start()
    live.resolve("source-lost")
    live.a.start()
    until(lambda: live.a.serves() and "route.resume exited" in live.a.log())
    up.touch()
    until(lambda: not up.exists())
    live.assert_only(live.a, [1])


def test_a_source_that_is_lost_with_its_data_store_holds_no_later_move_up(live):
    region = live.cluster.root / "ie-store"
    live.a.configure(data_store=str(region))
    to_rolling_back(live)
    shutil.rmtree(region)
    live.resolve("source-lost")
    live.end()
    third = live.cluster.box("us-1", region="us").start()
    assert live.cluster.verb("run", "--to", third.name)["last"]["outcome"] == "done"
    assert third.entries() == [1, 2]
