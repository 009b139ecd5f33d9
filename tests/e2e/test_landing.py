"""Each landing item states a fact about the target and makes it true. The tests act on a landed move."""
import contextlib
import hashlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess

import pytest

from harness import HOST, LANDING_ITEMS, editing, read_json, rehome, replace, snapshot, until

ENV = b"export GREETING='it costs $5'\r\nMULTI=\"one\ntwo\"\n"


@pytest.fixture
def a(cluster):
    """A source whose instance has one of everything."""
    box = cluster.box("ie-1", region="ie", app={"version": ["/bin/echo", "v1"]},
                      hooks={"standby": "off"}).start()
    (cluster.root / "app.env").write_bytes(ENV)
    box.create("--env-file", cluster.root / "app.env")
    box.write(1)
    box.write(50)
    box.run("setting", "set", HOST, "COLOUR=green")
    box.run("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    box.registry("UPDATE instances SET replication = 60000")
    return box


@pytest.fixture
def b(cluster):
    return cluster.box("uk-1", region="uk", app={"version": ["/bin/echo", "v1"]}).start()


def lease_of(box):
    return box.cluster.store / "leases" / HOST / f"{box.name}.json"


def write_lease(box, **fields):
    replace(lease_of(box), json.dumps({"format": 1, "host": HOST, "box": box.name, **fields}))


def facts(box):
    """All that the items have landed."""
    return (snapshot(box.home()),
            box.registry("SELECT host, port, dir, hold, next_due, replication FROM instances"),
            box.registry("SELECT * FROM timers"))


def identities(box):
    paths = [
        *box.home().rglob("*"), box.data / "registry.db",
        box.cluster.store / "acks" / HOST / f"{box.name}.json"
    ]
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in paths}


def statuses(cluster):
    return {item["id"]: item["status"] for item in cluster.view()["items"] if item["owner"] == "landing"}


def flip_a_byte(path, at=-1):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    replace(path, bytes(content))


def test_everything_that_an_instance_has_arrives(cluster, a, b):
    key = a.environment()["REHOME_INSTANCE_KEY"]
    carried = [
        a.registry(sql) for sql in ("SELECT * FROM timers", "SELECT next_due, replication FROM instances")
    ]
    cluster.move(b)
    found = b.environment()
    assert [found[name] for name in ("GREETING", "MULTI", "COLOUR", "PORT", "REHOME_INSTANCE_KEY")
            ] == ["it costs $5", "one\ntwo", "green", str(b.port), key]
    assert (b.home() / "app.env").read_bytes() == ENV
    assert [
        b.registry(sql) for sql in ("SELECT * FROM timers", "SELECT next_due, replication FROM instances")
    ] == carried


def test_what_is_right_is_left_untouched_by_later_passes_and_by_a_new_agent(cluster, a, b):
    cluster.advance(b, "landed")
    before = identities(b)
    cluster.await_passes(b, "target")
    b.kill()
    b.start()
    cluster.await_passes(b, "target")
    assert identities(b) == before and b.parked("*") == [] and not lease_of(b).exists()
    assert set(statuses(cluster).values()) == {"ok"}


# For each: how the target is spoilt, and what must then be found parked.
REPAIRS = {
    "row absent": (lambda b: b.registry("DELETE FROM instances"), None),
    "row unheld": (lambda b: b.registry("UPDATE instances SET hold = ''"), None),
    "warm-cache wal": (lambda b: (b.dir() / "app.db-wal").write_bytes(b"\x37\x7f\x06\x82old"), "app.db-wal"),
    "warm-cache shm": (lambda b: (b.dir() / "app.db-shm").write_bytes(bytes(32768)), "app.db-shm"),
    "warm-cache journal": (lambda b: (b.dir() / "app.db-journal").write_bytes(b"\xd9\xd5\x05\xf9old"),
                           "app.db-journal"),
    "warm-cache litestream": (lambda b: (b.dir() / ".app.db-litestream").mkdir(), ".app.db-litestream"),
    "key-adoption absent": (lambda b: (b.home() / "instance.key").unlink(), None),
    "key-adoption different": (lambda b:
                               (b.home() / "instance.key").write_text("minted here"), "instance.key"),
    "db absent": (lambda b: (b.dir() / "app.db").unlink(), "data"),
    "db different": (lambda b: flip_a_byte(b.dir() / "app.db"), "data"),
    "files absent": (lambda b: shutil.rmtree(b.dir()), None),
    "files different": (lambda b: flip_a_byte(b.dir() / "files" / "upload-50"), "data"),
    "files extra": (lambda b: (b.dir() / "extra").touch(), "data"),
    "config absent": (lambda b: (b.home() / "settings.env").unlink(), None),
    "config different": (lambda b: (b.home() / "settings.env").write_text("COLOUR=red\n"), "settings.env"),
    "env absent": (lambda b: (b.home() / "app.env").unlink(), None),
    "env different": (lambda b: (b.home() / "app.env").write_text("GREETING=other\n"), "app.env"),
    "timers absent": (lambda b: b.registry("DELETE FROM timers"), None),
    "timers different": (lambda b: b.registry("UPDATE timers SET name = 'other', due = 5"), None),
    "next-due absent": (lambda b: b.registry("UPDATE instances SET next_due = NULL"), None),
    "next-due different": (lambda b: b.registry("UPDATE instances SET next_due = 5"), None),
    "replication absent": (lambda b: b.registry("UPDATE instances SET replication = NULL"), None),
    "replication different": (lambda b: b.registry("UPDATE instances SET replication = 5"), None),
}


@pytest.mark.thorough
def test_what_is_absent_is_landed_and_what_differs_is_parked_and_landed(cluster, a, b):
    cluster.advance(b, "landed")
    right = facts(b)
    for name, (spoil, parks) in REPAIRS.items():
        parked = set(b.parked("*"))
        with b.away():
            spoil(b)
            assert facts(b) != right, name
        cluster.await_passes(b, "target")
        assert facts(b) == right and set(statuses(cluster).values()) == {"ok"}, name
        found = [path.name.rstrip("0123456789").rstrip(".") for path in set(b.parked("*")) - parked]
        assert found == ([parks] if parks else []), name
        assert not b.serves(), name
    cluster.verb("follow")
    assert b.entries() == [1, 50]


def test_what_an_earlier_stay_left_is_parked_and_nothing_lands_under_an_open_handle(cluster, a, b):
    b.dir().mkdir(parents=True)
    write_lease(b, state="tombstone", move="mv_earlier")
    cluster.advance(b, "sealed")
    old = sqlite3.connect(b.dir() / "app.db", isolation_level=None)
    old.executescript("PRAGMA journal_mode=WAL; CREATE TABLE ledger(n); INSERT INTO ledger VALUES(999)")
    cluster.verb("flip")
    until(lambda: str(os.getpid()) in cluster.item("warm-cache")["detail"])
    assert [statuses(cluster)[name] for name in ("warm-cache", "db", "files")] == ["waiting"] * 3
    assert b.entries() == [999] and read_json(lease_of(b))["state"] == "free"
    old.close()
    cluster.verb("follow")
    assert b.entries() == [1, 50] and len(b.parked("data/app.db")) == 1


def test_a_live_lease_is_waited_for_until_its_owner_is_silent(cluster, a, b):
    owner = cluster.box("us-1", region="us").start()
    owner.stop()
    entry = cluster.store / "fleet" / "us-1.json"
    cluster.advance(b, "sealed")
    replace(
        lease_of(b),
        json.dumps(
            {"format": 1, "host": HOST, "state": "taken", "box": "us-1", "disk": read_json(entry)["disk"]}))
    cluster.verb("flip")
    until(lambda: "us-1" in cluster.item("lease")["detail"])
    assert statuses(cluster)["lease"] == "waiting"
    with editing(entry) as fields:
        fields["at"] = "2020-01-01T00:00:00Z"
    cluster.advance(b, "landed")
    assert read_json(lease_of(b))["box"] == "us-1", "the landing does not take the lease"
    cluster.verb("follow")
    assert b.serves()


@contextlib.contextmanager
def swapped(path, spoil):
    content = path.read_bytes()
    spoil(path)
    yield
    replace(path, content)


@contextlib.contextmanager
def configured(box, changes, undo):
    box.configure(**changes)
    yield
    box.configure(**undo)


@contextlib.contextmanager
def between(do, undo):
    do()
    yield
    undo()


def setting(cluster, name, value, before=None):
    undo = ("set", HOST, f"{name}={before}") if before else ("unset", HOST, name)
    return between(lambda: cluster.ops.run("setting", "set", HOST, f"{name}={value}"),
                   lambda: cluster.ops.run("setting", *undo))


@contextlib.contextmanager
def spoilt_segment(cluster, b, pattern, spoil):
    """With the landed copy gone, so that the segment is needed."""
    with swapped(cluster.staged(pattern)[0], spoil):
        with b.away():
            shutil.rmtree(b.dir())
        yield
        assert not b.dir().exists()


def ignoring_writes(b, event, spoil):
    """A registry that takes the item's repair and does not keep it."""
    def spoil_for_good():
        with b.away():
            b.registry(spoil)
            b.registry(f"CREATE TRIGGER forgetful BEFORE {event} BEGIN SELECT RAISE(IGNORE); END")

    return between(spoil_for_good, lambda: b.registry("DROP TRIGGER forgetful"))


def contradictions(cluster, b):
    """For each: the item that must fail, what its reason must say, and the contradiction."""
    move = cluster.record()["move"]["id"]
    extra = cluster.staged()[0].with_name("unlisted")
    yield "row", "mv_other", between(lambda: b.registry("UPDATE instances SET hold = 'mv_other'"),
                                     lambda: b.registry("UPDATE instances SET hold = ?", move))
    yield "key-adoption", "not the sealed one", swapped(cluster.staged("carry*")[0], flip_a_byte)
    yield "lease", "own tombstone", between(lambda: write_lease(b, state="tombstone", move=move),
                                            lease_of(b).unlink)
    yield "db", "does not list", between(lambda: extra.write_text("x"), extra.unlink)
    yield "db", "is missing", swapped(cluster.staged("db-*")[0], lambda path: path.unlink())
    yield "db", "db-", spoilt_segment(cluster, b, "db-*", flip_a_byte)
    yield "db", "sealed size", spoilt_segment(cluster, b, "files-*",
                                              lambda path: replace(path,
                                                                   path.read_bytes()[:-9]))
    yield "files", "files-", spoilt_segment(cluster, b, "files-*", lambda path: flip_a_byte(path, 300))
    yield "config", "settings/", swapped(cluster.store / "settings" / f"{HOST}.age", flip_a_byte)
    yield "env", "REHOME_INSTANCE_KEY", setting(cluster, "REHOME_INSTANCE_KEY", "hush-hush")
    yield "env-pin", "COLOUR", setting(cluster, "COLOUR", "hush-hush", before="green")
    yield "env-pin", "EXTRA", configured(b, {"app": {"env": {"EXTRA": "hush-hush"}}},
                                         {"app": {"env": {"EXTRA": None}}})
    yield "timers", "timers", ignoring_writes(b, "INSERT ON timers", "DELETE FROM timers")
    yield "next-due", "next due", ignoring_writes(b, "UPDATE OF next_due ON instances",
                                                  "UPDATE instances SET next_due = 5")
    yield "replication", "replication", ignoring_writes(b, "UPDATE OF replication ON instances",
                                                        "UPDATE instances SET replication = 5")
    yield "release", "'v2'", configured(b, {"app": {"version": ["/bin/echo", "v2"]}},
                                        {"app": {"version": ["/bin/echo", "v1"]}})


def test_a_late_write_of_a_round_that_was_given_up_does_not_hold_up_the_open(cluster, a, b):
    cluster.advance(b, "landed")
    late = cluster.staged()[0].parent.with_name("rd_" + "0" * 20) / "carry.json.age"
    late.parent.mkdir()
    late.write_text("x")
    cluster.verb("open")
    assert cluster.verb("follow")["last"]["outcome"] == "done"


@pytest.mark.thorough
def test_input_that_contradicts_the_seal_fails_its_item_until_it_is_mended(cluster, a, b):
    cluster.advance(b, "landed")
    for name, reason, contradiction in contradictions(cluster, b):
        with contradiction:
            until(lambda: (item := cluster.item(name))["status"] == "failed" and reason in item["detail"],
                  f"{name}: {reason}")
            view = cluster.view()
            assert view["failed"] and "hush-hush" not in json.dumps(view)
            assert cluster.verb("open", status=3)["code"] == "items_not_ok"
        until(lambda: set(statuses(cluster).values()) == {"ok"}, f"{name} mended")
    cluster.verb("follow")
    assert b.entries() == [1, 50]


# For each item: a hook that it rests on, and that the role itself does not.
FAULTS = {
    "row": "runtime.status", "warm-cache": "runtime.stop_evidence", "db": "store.list", "files":
    "archive.digest", "config": "settings.render", "env": "runtime.environment", "env-pin":
    "runtime.environment", "timers": "registry.timers", "next-due": "registry.set_next_due", "replication":
    "registry.set_replication", "release": "runtime.version"
}


@pytest.mark.thorough
def test_a_passing_fault_makes_its_item_wait(cluster, a, b):
    bulk = cluster.root / "bulk"
    b.configure(data_store=str(bulk))
    cluster.advance(b, "landed")
    for name, hook in FAULTS.items():
        with b.away():
            b.configure(hooks={hook: {"stub": "wait"}})
            b.registry("UPDATE instances SET next_due = NULL, replication = NULL")
        until(lambda: hook in cluster.item(name)["detail"], name)
        assert statuses(cluster)[name] == "waiting" and not cluster.view()["failed"]
        b.configure(hooks={hook: None})
    with b.away():
        bulk.rename(cluster.root / "unmounted")
    for name in ("key-adoption", "lease"):
        until(lambda: str(bulk) in cluster.item(name)["detail"], name)
        assert statuses(cluster)[name] == "waiting" and not cluster.view()["failed"]
    (cluster.root / "unmounted").rename(bulk)
    cluster.verb("follow")


def test_with_no_key_the_items_wait_and_with_a_wrong_one_nothing_lands(cluster, a, b):
    own = b.root / "key.txt"
    shutil.copy(cluster.key, own)
    b.configure(key_file=str(own))
    cluster.advance(b, "sealed")
    own.unlink()
    cluster.verb("flip")
    until(lambda: "key_file" in cluster.item("files")["detail"])
    assert statuses(cluster) == {name: "ok" if name == "row" else "waiting" for name in LANDING_ITEMS}
    rehome("keygen", own)
    cluster.await_item("files", "failed")
    assert not b.dir().exists()
    replace(own, cluster.key.read_bytes())
    cluster.verb("follow")


def test_a_broken_database_names_itself_and_the_setting_that_gets_past_it(cluster, a, b):
    upload = a.dir() / "files" / "upload.db"
    sqlite3.connect(upload).executescript(
        "CREATE TABLE t(x); INSERT INTO t VALUES(randomblob(9000))").connection.close()
    content = upload.read_bytes()[:4096] + b"\xff" * 8192
    upload.write_bytes(content)
    b.configure(app={"block_on_damage": True})
    done = cluster.ops.run("move", "run", HOST, "--to", b.name, "--offline", status=4)
    assert "files/upload.db" in done.stdout and "block_on_damage: false" in done.stdout
    assert "rehome move abort" in done.stderr
    b.configure(app={"block_on_damage": False})
    cluster.verb("follow")
    assert (b.dir() / "files" / "upload.db").read_bytes() == content


def forged(cluster, seal, build=b"v0"):
    """What somebody can make who knows the seal's content and the public key, but not the secret one."""
    recipient = subprocess.check_output(["age-keygen", "-y", cluster.key], text=True).strip()
    body = subprocess.check_output(["age", "-d", "-i", cluster.key],
                                   input=seal).replace(b'"build":"v1"', b'"build":"%s"' % build)
    return subprocess.check_output(["age", "-r", recipient], input=body)


@contextlib.contextmanager
def tampered_seal(cluster, how, foreign):
    path = cluster.seal_file()
    genuine = path.read_bytes()

    def cite(seal):
        with editing(cluster.record_file()) as record:
            record["move"]["seal"] = hashlib.sha256(seal).hexdigest()

    if how == "missing":
        path.unlink()
    elif how == "altered":
        flip_a_byte(path)
    elif how == "encrypted anew":
        replace(path, forged(cluster, genuine, b"v1"))
    else:
        replace(path, foreign if how == "foreign" else forged(cluster, genuine))
        cite(path.read_bytes())
    yield
    replace(path, genuine)
    cite(genuine)


@pytest.mark.parametrize("how", ["missing", "altered", "encrypted anew", "foreign", "forged"])
def test_a_bad_seal_stops_flip_landing_and_open(cluster, a, b, how):
    cluster.advance(b, "sealed")
    foreign = cluster.seal_file().read_bytes()
    cluster.abort()
    all_failed = {name: "ok" if name == "row" else "failed" for name in LANDING_ITEMS}

    cluster.advance(b, "sealed")
    with tampered_seal(cluster, how, foreign):
        assert cluster.verb("flip", status=3)["code"] == "seal_invalid"
        assert cluster.verb("flip", "--wait", status=4)["state"] == "sealed"

    for verb in ("flip", "open"):
        b.stop()
        cluster.verb(verb)
        with tampered_seal(cluster, how, foreign):
            b.start()
            until(lambda: statuses(cluster) == all_failed)
            assert not b.serves() and b.dir().exists() == (verb == "open")
            assert b.registry("SELECT hold FROM instances") != [("",)]
        if verb == "flip":
            until(lambda: cluster.state() == "landed")
            with b.away(), tampered_seal(cluster, how, foreign):
                assert cluster.verb("open", status=3)["code"] == "seal_invalid"
    # A pass that read the bad seal may not have reported yet, and `follow` would take that for a new failure.
    cluster.await_passes(b, "target")
    cluster.verb("follow")
    assert b.entries() == [1, 50]


def test_a_seal_that_somebody_put_there_first_is_never_taken_for_the_sealers(cluster, a, b):
    cluster.advance(b, "stopping")
    replace(cluster.seal_file(), "planted")
    cluster.verb("seal")
    assert "did not write" in cluster.verb("flip", "--wait", status=4)["waiting"]
    assert cluster.seal_file().read_text() == "planted"
    cluster.abort()
    assert a.serves()


def test_open_checks_every_item_again_before_the_app_starts(cluster, a, b):
    cluster.advance(b, "landed")
    with b.away():
        cluster.verb("open")
        flip_a_byte(b.dir() / "app.db", 5000)
    cluster.verb("follow")
    assert b.entries() == [1, 50] and len(b.parked("data")) == 1


def test_the_report_that_clears_a_move_to_open_is_stored_before_the_hold_is_released(cluster, a, b):
    b.with_faults()
    cluster.advance(b, "landed")
    report = cluster.seal_file().with_name(f"target.{b.name}.json")
    assert not read_json(report)["findings"]["cleared_to_open"]
    replace(b.faults / "kill", "landing/registry.release_hold 1")
    cluster.verb("open")
    until(b.agent.poll)
    assert b.registry("SELECT hold FROM instances") == [("",)]
    assert read_json(report)["findings"]["cleared_to_open"]
    b.start()
    cluster.verb("follow")
    assert b.entries() == [1, 50]


@pytest.mark.parametrize("hold", ["", "mv_other"])
def test_a_target_whose_hold_was_taken_from_it_refuses_to_open(cluster, a, b, hold):
    cluster.advance(b, "landed")
    with b.away():
        cluster.verb("open")
        b.registry("UPDATE instances SET hold = ?", hold)
    assert cluster.verb("finish", "--wait", status=4)["failed"]
    cluster.await_passes(b, "target")
    assert not b.serves()


def test_once_the_app_may_have_run_no_pass_compares_or_parks_its_data(cluster, a, b):
    cluster.advance(b, "open")
    b.write(2)
    b.kill()
    shutil.rmtree(b.data / "journals")
    b.start()
    cluster.await_passes(b, "target")
    assert b.entries() == [1, 2, 50] and b.parked("*") == []
    cluster.verb("follow")


def test_the_staged_archive_goes_at_open_and_the_rest_at_finish(cluster, a, b):
    cluster.advance(b, "open")
    until(lambda: not cluster.staged("files-*"))
    assert cluster.staged("db-*")
    cluster.verb("follow")
    assert cluster.staged() == []


def test_a_revert_leaves_a_row_that_is_not_this_moves(cluster, a, b):
    cluster.advance(b, "landed")
    b.registry("UPDATE instances SET hold = 'mv_other'")
    cluster.abort()
    until(lambda: not list(b.data.glob("journals/*")))
    assert b.registry("SELECT hold FROM instances") == [("mv_other", )] and b.dir().exists()


def test_names_that_are_long_or_like_a_sidecars_arrive_and_land_once(cluster, a, b):
    for name in ("n" * 255, "trip", "work", "work-journal"):
        shutil.copy(a.dir() / "app.db", a.dir() / name)
    (a.dir() / "trip-journal").mkdir()
    (a.dir() / "trip-wal").write_text("an upload")
    (a.dir() / ".trip-litestream").write_text("another")
    cluster.advance(b, "landed")
    cluster.await_passes(b, "target")
    expected = {name: digest for name, digest in snapshot(a.dir()).items() if not name.startswith("app.db")}
    cluster.verb("follow")
    assert {name: digest for name, digest in snapshot(b.dir()).items() if name in expected} == expected
    assert b.parked("*") == []


def test_a_repair_that_does_not_take_fails_instead_of_filling_the_disk(cluster, a, b):
    meddler = b.root / "meddler"
    meddler.write_text(f"#!/bin/sh\ntouch {b.dir()}/meddled\necho v1\n")
    meddler.chmod(0o755)
    b.configure(app={"version": [str(meddler)]})
    assert "keeps changing" in cluster.move(b, status=4)["waiting"]
    cluster.await_passes(b, "target")
    assert cluster.state() == "landing" and len(b.parked("data*")) == 3


def test_a_port_that_is_taken_on_the_target_is_found_before_open(cluster, a, b):
    cluster.advance(b, "sealed")
    with socket.create_server(("127.0.0.1", b.port)):
        cluster.verb("flip")
        until(lambda: f"port, {b.port}" in cluster.item("warm-cache")["detail"])
        b.port = cluster.free_port()
        b.configure(app={"port": b.port})
        cluster.verb("follow")
    assert b.serves()


def test_open_waits_for_a_report_that_knows_of_a_changed_setting(cluster, a, b):
    cluster.advance(b, "landed")
    b.kill()
    assert "env-pin" in a.run("setting", "set", HOST, "COLOUR=red").stderr
    assert cluster.verb("open", status=3)["code"] == "items_not_ok"
