"""rehome prune."""
import contextlib
import os
import shutil
import sqlite3
import time

import pytest

from harness import HOST, matching, snapshot, until
from standby import await_copy, export, lanes, power_off, relocate, replicate

ALL = ["--older-than", "0", "--yes"]


def fates(box, *options, kind="parked"):
    return [(each["fate"], each["reason"]) for each in box.json("prune", *options)["items"]
            if each["kind"] == kind]


def settled(box):
    until(lambda: not matching(box.data, "journals/*/*"))


def test_only_what_is_old_enough_goes_and_only_with_yes(cluster, a, b):
    for target in (b, a, b):
        cluster.move(target)
    settled(a)
    older, newer = sorted(a.parked("data"), key=lambda path: path.parent.stat().st_mtime)
    os.utime(older.parent, (time.time() - 40 * 86400, ) * 2)
    before = snapshot(a.data / "parked")
    listed = {each["place"]: each for each in a.json("prune")["items"]}
    assert listed[str(older.parent)]["age_ms"] // 86_400_000 == 40
    assert listed[str(newer.parent)]["bytes"] > 4096
    assert "40d" in a.run("prune").stdout and "--older-than" in a.run("prune", "--yes", status=2).stderr
    assert sorted(fates(a, "--older-than", "30d")) == [("due", ""), ("recent", "")]
    assert fates(a, "other.example.com", *ALL) == [] and snapshot(a.data / "parked") == before
    assert sorted(fates(a, "--older-than", "30d", "--yes")) == [("recent", ""), ("removed", "")]
    assert a.parked("data") == [newer] and b.entries() == [1]


def test_nothing_goes_that_a_move_in_flight_or_a_holder_without_data_may_need(cluster, a, b):
    cluster.move(b)
    cluster.move(a)
    cluster.verb("stage", "--to", b.name)
    assert fates(b, "--older-than", "0", kind="lane") == [("kept", "it is staged for a move")]
    cluster.advance(b, "sealed")
    assert {each["reason"] for each in a.json("prune", *ALL)["items"]} == {"a move is in flight"}
    cluster.verb("follow")
    assert b.entries() == [1]
    settled(b)

    power_off(b)
    b.dir().rename(cluster.root / "aside")
    assert set(fates(b, *ALL)) == {("kept", "the instance has no data in place here")}
    cluster.store.rename(cluster.root / "away")
    a.run("prune", *ALL, status=1)
    assert len(a.parked("data")) == 2 and b.parked("data")


def test_data_that_is_parked_beside_an_apps_own_directory_is_found_and_no_symlink_is_followed(cluster):
    a = cluster.box("ie-1", app={"dir": str(cluster.root / "srv" / "{host}")}).start()
    a.create()
    a.run("instance", "delete", HOST)
    shelf = cluster.root / "srv" / ".rehome" / "parked"
    precious = cluster.root / "precious" / "label"
    precious.mkdir(parents=True)
    (shelf / "linked.example.com").symlink_to(precious.parent)
    (until(lambda: matching(shelf, f"{HOST}/*/{HOST}"))[0] / "out").symlink_to(precious.parent)
    until(lambda: a.registry("SELECT * FROM instances") == [])
    assert fates(a, *ALL, "--discard", HOST) == [("removed", "")] * 2
    assert precious.is_dir() and os.listdir(shelf) == ["linked.example.com"]


def test_a_dead_boxs_standby_copy_goes_only_once_there_is_a_newer_one(cluster, a, b):
    replicate(a, "1h")
    power_off(a)
    b.configure(hooks={"standby.send": {"stub": "wait"}})
    relocate(cluster)
    foreign = cluster.store / "lanes" / "unknown.example.com"
    shutil.copytree(cluster.store / "lanes" / HOST, foreign)
    assert fates(b, *ALL, kind="lane") == [("kept", "it is the newest standby copy"),
                                           ("kept", "the store has no record of the host")]
    shutil.rmtree(foreign)
    b.configure(hooks={"standby.send": None})
    b.run("instance", "replicate", HOST, "--every", "1s")
    await_copy(cluster)
    assert [fate for fate, _ in fates(b, *ALL, kind="lane")] == ["removed", "kept"]
    assert len(lanes(cluster)) == 1 and export(cluster, "out")["databases"] == ["app.db"]


def test_a_volume_that_was_parked_with_its_directory_is_left_alone(cluster, a, b):
    cluster.move(b)
    settled(a)
    [parked] = a.parked("data")
    cluster.mount(parked / "uploads")
    (parked / "uploads" / "shared").write_text("in use elsewhere")
    assert fates(a, *ALL) == [("kept", "a volume is mounted inside it")]
    assert (parked / "uploads" / "shared").exists()


def test_parked_data_stays_while_it_may_be_the_only_copy_within_reach(cluster, a, b):
    cluster.move(b)
    settled(a)
    b.stop()
    assert fates(a, *ALL) == [("kept", "its holder is not heard from")]
    cluster.record_file().unlink()
    assert fates(a, *ALL) == [("kept", "the store has no record of the host")] and a.parked("data")


def kept_until_discarded(box):
    """Gives the reason, having checked that only the flag for this very instance deletes the folder."""
    [(fate, reason)] = fates(box, *ALL)
    assert fate == "kept" and f"--discard {HOST}" in reason and box.parked("data/app.db")
    assert fates(box, *ALL, "--discard", "other.example.com") == [(fate, reason)]
    assert fates(box, *ALL, "--discard", HOST) == [("removed", "")] and not box.parked("data")
    return reason


def test_the_only_copy_of_an_excluded_file_is_kept(cluster, a, b):
    a.configure(app={"exclude": ["local.conf", "cache"]})
    (a.dir() / "cache").mkdir()
    (a.dir() / "local.conf").write_text("only here")
    cluster.move(b)
    settled(a)
    assert "local.conf was excluded" in kept_until_discarded(a)


def test_a_parked_copy_that_has_changed_is_kept(cluster, a, b):
    cluster.verb("run", "--to", b.name)
    settled(a)
    assert fates(a, "--older-than", "0") == [("due", "")]
    with contextlib.closing(sqlite3.connect(a.parked("data/app.db")[0])) as db, db:
        db.execute("INSERT INTO ledger VALUES(2)")
    assert "has changed since it was parked" in kept_until_discarded(a)


def test_a_copy_that_changed_between_its_last_check_and_its_parking_is_kept(cluster, a, b):
    cluster.advance(b, "landed")
    with a.away():
        cluster.verb("open")
        until(b.serves)
        (a.dir() / "files" / "late").write_text("after the last check")
    assert "is not what was sealed" in cluster.verb("follow", status=4)["stuck"]
    cluster.verb("resolve", "--accept-difference", "--yes")
    cluster.verb("follow")
    settled(a)
    assert "files/late has changed since it was sent" in kept_until_discarded(a)


@pytest.mark.parametrize("through", ["its own name", "a hard link"])
def test_a_parked_copy_that_is_open_is_kept(cluster, a, b, through):
    cluster.move(b)
    settled(a)
    [path] = a.parked("data/app.db")
    if through == "a hard link":
        os.link(path, path := cluster.root / "link")
    with open(path, "r+b"):
        assert "has data/app.db open" in kept_until_discarded(a)


def test_a_deleted_instance_is_kept_as_the_only_copy(a):
    a.run("instance", "delete", HOST)
    assert "ever arrived anywhere else" in kept_until_discarded(a)


def test_the_copy_of_a_lost_box_is_kept(cluster, a, b):
    replicate(a, "1h")
    a.write(2)
    power_off(a)
    relocate(cluster)
    a.start()
    until(lambda: a.parked("marker.json") and not matching(a.data, "journals/*/mv_*"))
    assert "ever arrived anywhere else" in kept_until_discarded(a)


def test_what_a_rollback_parks_on_both_boxes_can_go(live):
    live.to_probing()
    live.b.write(2)
    live.sicken(live.b)
    live.assert_only(live.a, [1, 2])
    for box in (live.a, live.b):
        until(lambda: fates(box, "--older-than", "0") == [("due", "")])
