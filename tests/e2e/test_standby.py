"""Standby copies, relocations and exports."""
import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import time

import pytest

from harness import HOST, IN_LANDING, matching, rehome, replace, snapshot, until
from standby import await_copy, copied_at, entries, export, lanes, power_off, relocate, replicate


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_a_box_that_dies_under_load_loses_only_what_its_copy_lacks(cluster, b, journal_mode, record_property):
    a = cluster.box("ie-1").start()
    (cluster.root / "env").write_text(f"JOURNAL_MODE={journal_mode}\n")
    a.create("--env-file", cluster.root / "env")
    a.run("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    key = a.environment()["REHOME_INSTANCE_KEY"]
    load = cluster.load(a)
    replicate(a, "1s")
    for _ in range(3):
        await_copy(cluster)
    power_off(a)
    load.stop()
    as_of = copied_at(cluster) - time.time() + time.monotonic()

    refusal = cluster.ops.refusal("relocate", HOST, "--to", "uk")
    assert refusal["code"] == "confirmation_needed" and " old (made on ie-1" in refusal["error"]
    view = relocate(cluster)
    assert (view["holder"], view["last"]["lost"], cluster.record()["generation"]) == ("uk-1", ["ie-1"], 2)
    until(b.serves)
    lost = set(load.lost(b.dir()))
    assert entries(b.dir()) == list(range(1, len(b.entries()) + 1))
    assert [n for n, at, _ in load.acked if n in lost and at < as_of - 0.002] == []
    assert b.environment()["REHOME_INSTANCE_KEY"] == key
    assert b.json("timer", "list", HOST)[0]["name"] == "daily"
    assert b.json("instance", "show", HOST)["replication"] == "1s"
    record_property("figure", f"relocation, {journal_mode}: {len(lost)} of {len(load.acked)} writes lost")

    await_copy(cluster)
    a.start()
    [kept] = until(lambda: a.parked("data/app.db"))
    assert load.lost(kept.parent) == [] and not a.serves()
    until(lambda: not matching(a.data, "journals/*/*") and not matching(a.data, "lanes/*"))


def test_a_box_that_is_alive_or_has_no_copy_is_not_relocated_from(cluster, a, b):
    assert relocate(cluster, status=3)["code"] == "no_copy"
    replicate(a, "1h")
    before = cluster.record_file().read_bytes()
    cluster.ops.configure(moves={"heartbeat": "1m"})
    assert relocate(cluster, status=3)["code"] == "box_in_use"
    assert relocate(cluster, "ie-1", status=3)["code"] == "already_there"
    assert cluster.record_file().read_bytes() == before and not matching(cluster.store, "moves/*/*/*")
    assert b.refusal("instance", "replicate", HOST, "--off")["code"] == "wrong_box"
    for options in ([], ["--every", "1ms"], ["--every", "often"], ["--every", "1s", "--off"]):
        a.run("instance", "replicate", HOST, *options, status=2)


def test_a_damaged_copy_does_not_start_and_the_old_box_serves_again_after_the_abort(cluster, a, b):
    replicate(a, "1h")
    a.write(2)
    power_off(a)
    segment = cluster.staged("db-*")[0]
    replace(segment, segment.read_bytes()[:-1] + bytes([segment.read_bytes()[-1] ^ 1]))
    for _ in range(2):
        assert relocate(cluster, status=4)["failed"] and not b.serves()
        cluster.abort()
    a.start()
    until(a.serves)
    assert (a.entries(), cluster.record()["generation"]) == ([1, 2], 5)


def test_a_box_that_returns_amid_its_relocation_stops_the_app_and_keeps_its_copy(cluster, a, b):
    replicate(a, "1h")
    a.write(2)
    a.kill()
    with b.with_faults().blocked_at(IN_LANDING):
        running = cluster.ops.spawn("relocate", HOST, "--to", "uk", "--yes")
        until(lambda: cluster.state() == "landing")
        assert cluster.item("audit")["status"] == "unchecked"
        a.start()
        until(lambda: not a.serves())
    assert running.wait() == 0 and until(b.serves) and b.entries() == [1]
    assert entries(until(lambda: a.parked("data/app.db"))[0].parent) == [1, 2]


@pytest.mark.thorough
def test_the_copy_stays_bounded_and_whole_and_an_idle_one_does_not_grow(cluster, a):
    replicate(a, "100ms")
    seen, most = set(), 0
    for number in range(10):
        (a.dir() / "files" / "churn").write_bytes(os.urandom(400_000))
        await_copy(cluster)
        export(cluster, f"out-{number}")
        assert snapshot(cluster.root / f"out-{number}" / "files") == snapshot(a.dir() / "files")
        seen |= set(lanes(cluster))
        most = max(most, sum(each["bytes"] for each in a.json("prune")["items"]))
    assert len(seen) > 2 and most < 3_000_000
    for _ in range(2):
        await_copy(cluster)
    at_rest = cluster.staged("*.age")
    for _ in range(3):
        await_copy(cluster)
    assert cluster.staged("*.age") == at_rest and len(lanes(cluster)) == 1
    a.run("instance", "replicate", HOST, "--off")
    until(lambda: not lanes(cluster) and not matching(a.data, "journals/*/*"))
    assert export(cluster, "none", status=3)["code"] == "no_copy"


@pytest.mark.parametrize("point", ["replica.stored", "standby.send.journal.sent",
                                   "standby.send/store.put/standby", "standby.send/store.remove/lanes"])
def test_the_copy_is_whole_wherever_its_agent_is_killed(cluster, a, point):
    replicate(a.with_faults())
    replace(a.faults / "kill", f"{point} 1")
    (a.dir() / "files" / "large").write_bytes(os.urandom(2 << 20))
    until(a.agent.poll)
    export(cluster, "after-the-kill")
    assert entries(cluster.root / "after-the-kill") == [1]
    (a.faults / "kill").unlink(missing_ok=True)
    a.write(2)
    a.start()
    await_copy(cluster)
    export(cluster, "later")
    assert entries(cluster.root / "later") == [1, 2]
    until(lambda: len(lanes(cluster)) == 1)


def test_a_sender_that_has_forgotten_its_rounds_spares_the_copy_until_it_has_another(cluster, a):
    replicate(a)
    [first] = lanes(cluster)
    with a.away():
        shutil.rmtree(a.data / "lanes")
        a.write(2)
    until(lambda: (now := lanes(cluster)) and first not in now)
    export(cluster, "out")
    assert entries(cluster.root / "out") == [1, 2]


def test_every_copy_of_a_database_that_is_opened_for_each_transaction_is_at_a_commit(cluster, a):
    bank = a.dir() / "bank.db"
    with contextlib.closing(sqlite3.connect(bank)) as db, db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute("CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance, padding)")
        db.executemany("INSERT INTO accounts VALUES(?, 0, randomblob(3000))", [(n, ) for n in range(2000)])
    transfers = ("import sqlite3, sys\nfor n in range(10**7):\n"
                 " db = sqlite3.connect(sys.argv[1], timeout=60)\n"
                 " db.execute('UPDATE accounts SET balance = balance + 1 WHERE id = ?', (n % 1000, ))\n"
                 " db.execute('UPDATE accounts SET balance = balance - 1 WHERE id = ?', (1999 - n % 999, ))\n"
                 " db.commit(); db.close()")
    writer = cluster.own(subprocess.Popen(["/usr/bin/python3", "-c", transfers, bank]))
    replicate(a, "500ms")
    moved = []
    for number in range(3):
        await_copy(cluster)
        assert export(cluster, f"out-{number}")["warnings"] == []
        with contextlib.closing(sqlite3.connect(cluster.root / f"out-{number}" / "bank.db")) as db:
            total, credit = db.execute("SELECT sum(balance), sum(max(balance, 0)) FROM accounts").fetchone()
        assert total == 0
        moved.append(credit)
    assert moved[0] < moved[-1] and writer.poll() is None


def test_the_setting_follows_a_move_and_the_old_copy_goes_once_there_is_a_new_one(cluster, a, b):
    replicate(a)
    b.configure(hooks={"standby.send": {"stub": "wait"}})
    cluster.verb("run", "--to", "uk")
    b.write(2)
    export(cluster, "old")
    assert entries(cluster.root / "old") == [1]
    b.configure(hooks={"standby.send": None})
    await_copy(cluster)
    a.configure()
    until(lambda: [lane[:12] for lane in lanes(cluster)] == ["ln_standby-2"])
    b.run("instance", "delete", HOST)
    until(lambda: not lanes(cluster))


@pytest.mark.thorough
def test_an_export_needs_only_the_store_and_the_key_and_replaces_nothing(cluster):
    a = cluster.box("ie-1").start()
    (cluster.root / "env").write_text("GREETING=hello\n")
    a.create("--env-file", cluster.root / "env")
    a.write(50)
    replicate(a)
    power_off(a)
    expected = snapshot(a.dir() / "files")
    shutil.rmtree(a.data)
    cluster.record_file().write_text("garbage")
    before = snapshot(cluster.store)
    bare = ["--json", "export", HOST, "out", "--store", "store", "--key", "key.txt", "--env-file", "out.env"]
    exported = json.loads(rehome(*bare, cwd=cluster.root).stdout)
    assert (exported["copy"], exported["databases"]) == ("standby", ["app.db"])
    assert sorted(os.listdir(cluster.root / "out")) == ["app.db", "files"]
    assert entries(cluster.root / "out") == [50] and snapshot(cluster.root / "out" / "files") == expected
    assert (cluster.root / "out.env").read_text() == "GREETING=hello\n"
    assert "an export replaces nothing" in rehome(*bare, cwd=cluster.root, status=3).stderr
    assert snapshot(cluster.store) == before

    cluster.staged("files-*")[0].unlink()
    assert "missing" in export(cluster, "broken", status=1)["error"]
    assert not matching(cluster.root, "broken") + matching(cluster.root, ".rehome-export-*")


def test_a_staged_and_a_sealed_copy_are_exported(cluster, a, b):
    cluster.verb("stage", "--to", "uk")
    assert export(cluster, "staged")["copy"] == "staged" and entries(cluster.root / "staged") == [1]
    a.write(2)
    cluster.advance(b, "sealed")
    assert export(cluster, "sealed")["copy"] == "sealed" and entries(cluster.root / "sealed") == [1, 2]


def restored_by_litestream(cluster, name):
    if not shutil.which("litestream"):
        pytest.skip("litestream is not installed")
    restored = cluster.root / f"restored-{name.replace('/', '-')}"
    subprocess.run(["litestream", "restore", "-o", restored, f"file://{cluster.root}/ltx/{name}"], check=True)
    return restored


def test_litestream_restores_each_exported_database_byte_for_byte(cluster, a):
    for page_size in (512, 65536):
        with contextlib.closing(sqlite3.connect(a.dir() / "files" / f"{page_size}.db")) as db, db:
            db.execute(f"PRAGMA page_size={page_size}")
            db.execute("CREATE TABLE blobs AS SELECT randomblob(300000) UNION ALL SELECT zeroblob(300000)")
    replicate(a, "1h")
    export(cluster, "plain")
    for name in export(cluster, "ltx", "--ltx")["databases"]:
        plain = cluster.root / "plain" / name
        assert restored_by_litestream(cluster, name).read_bytes() == plain.read_bytes()
    assert len(matching(cluster.root, "restored-*.db")) == 3


def test_a_volume_that_is_not_mounted_neither_starts_the_app_nor_replaces_the_copy(cluster, b):
    cluster.mount(cluster.root / "volume")
    a = cluster.box("ie-1", app={"dir": str(cluster.root / "volume")}).start()
    a.create()
    a.write(1)
    replicate(a)
    power_off(a)
    subprocess.run(["umount", "--lazy", cluster.mounts.pop()], check=True)
    a.start()
    until(lambda: "the start check refuses" in a.log() and "the standby copy is not up to date" in a.log())
    assert "its volume is not mounted" in a.refusal("guard", HOST)["error"] and not a.serves()
    a.kill()
    relocate(cluster)
    assert b.entries() == [1]


def test_a_segment_that_the_store_has_lost_is_sent_again(cluster, a):
    replicate(a)
    [first] = lanes(cluster)
    max(cluster.staged("db-*"), key=lambda path: path.stat().st_size).unlink()
    until(lambda: (now := lanes(cluster)) and first not in now)
    export(cluster, "out")
    assert entries(cluster.root / "out") == [1] and "has lost a part" in a.log()


def test_turning_replication_off_retires_a_dead_boxs_older_copy_too(cluster, a, b):
    replicate(a)
    power_off(a)
    relocate(cluster)
    await_copy(cluster)
    b.run("instance", "replicate", HOST, "--off")
    until(lambda: not copied_at(cluster))
    b.run("prune", "--older-than", "0", "--yes")
    until(lambda: not lanes(cluster))


def test_a_box_that_looks_in_on_two_aborted_relocations_serves_again(cluster, a, b):
    replicate(a, "1h")
    a.write(2)
    a.kill()
    b.configure(app={"env": {"COLOUR": "red"}})  # The item env-pin fails.
    for _ in range(2):
        move = relocate(cluster, status=4)["id"]
        a.start()
        until(lambda: a.registry("SELECT hold FROM instances") == [(move, )] and not a.serves())
        a.kill()
        cluster.abort()
    a.start()
    assert until(a.serves) and a.entries() == [1, 2]


def test_with_another_key_nobody_is_told_to_remove_the_only_copy(cluster, a, b):
    replicate(a)
    cluster.ops.run("keygen", cluster.root / "other.txt")
    cluster.ops.configure(key_file=str(cluster.root / "other.txt"))
    assert relocate(cluster, status=3)["code"] == "key_mismatch"
    assert cluster.ops.refusal("setting", "list", HOST)["code"] == "key_mismatch"
    refused = cluster.ops.run("export", HOST, cluster.root / "out", "--store", "s3:bucket",
                              "--key", cluster.key, status=2)
    assert refused.stderr.startswith("rehome: --store: expected a path, or a URL")
