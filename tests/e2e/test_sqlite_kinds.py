"""Databases that are encrypted, that have page checksums, or that their app keeps locked."""
import json
import os
import shutil
import subprocess

import pytest

import bank
import ledger
from harness import snapshot, until
from live import FOREVER
from standby import await_copy, export, power_off, relocate, replicate

UNCHECKED = "it was not checked, because it is encrypted or has a custom header"


class Boxes:
    """`a` serves the bank with entry 1, and `b` is the target."""
    def __init__(self, cluster, kind, mode, name="app.db", app=None, **more):
        self.cluster, self.name = cluster, name
        self.env = {"KIND": kind, "JOURNAL_MODE": mode, "DB": name, **more}
        self.command = ["/usr/bin/python3", "-S", shutil.copy(bank.__file__, cluster.root)]
        app = {"command": self.command, "env": self.env, **(app or {})}
        self.a, self.b = (cluster.box(box, region=box[:2], app=app).start() for box in ("ie-1", "uk-1"))
        self.a.create()
        self.a.write(1)

    def state_in(self, directory):
        printed = subprocess.check_output([*self.command, "state"], cwd=directory, env=self.env)
        return sound(json.loads(printed))


def sound(state):
    assert (state["integrity"], state["total"]) == (["ok"], 0)
    return state


def served_entries(box):
    return sound(json.loads(until(lambda: ledger.ask(box.port, "GET", "/state"))))["entries"]


def post(box, path):
    assert ledger.ask(box.port, "POST", path) is not None


def write_all(box, entries):
    for n in entries:
        box.write(n)


@pytest.mark.parametrize("kind, mode, name, more", [
    ("sqlcipher", "WAL", "vault", {}),
    ("sqlcipher", "DELETE", "app.db", {}),
    ("sqlcipher", "WAL", "vault", {"PER_REQUEST": "1"}),
    ("sqlcipher", "DELETE", "vault", {"PER_REQUEST": "1"}),
    ("sqlcipher", "MEMORY", "vault", {}),
    ("sqlcipher", "WAL", "vault", {"LOCKING_MODE": "EXCLUSIVE"}),
    ("plain", "WAL", "app.db", {"LOCKING_MODE": "EXCLUSIVE"}),
    ("plain-header", "WAL", "app.db", {}),
    ("vfs-cipher", "WAL", "vault", {}),
    ("checksums", "WAL", "app.db", {}),
    ("checksums", "WAL", "app.db", {"PER_REQUEST": "1"}),
], ids=lambda value: "-".join(value).lower() if isinstance(value, dict) else value)
def test_every_standby_copy_of_a_busy_database_is_at_a_recent_commit(cluster, kind, mode, name, more):
    boxes = Boxes(cluster, kind, mode, name, **more)
    post(boxes.a, "/churn")
    replicate(boxes.a, "300ms")
    for n in range(2, 7):
        boxes.a.write(n)
        await_copy(cluster)
        exported = export(cluster, f"out-{n}")
        assert boxes.state_in(cluster.root / f"out-{n}")["entries"] == list(range(1, n + 1))
    assert exported["databases"] == [name] and served_entries(boxes.a) == list(range(1, 7))
    is_encrypted = kind not in ("plain", "checksums")
    assert [each["reason"] for each in exported["warnings"]] == [UNCHECKED] * is_encrypted


def test_standby_copies_cost_an_app_of_the_checksum_vfs_no_commit(cluster):
    boxes = Boxes(cluster, "checksums", "WAL", PER_REQUEST="1")
    load = cluster.load(boxes.a, rate=200, first=2)
    replicate(boxes.a, "100ms")
    for _ in range(15):
        await_copy(cluster)
    load.stop()
    assert served_entries(boxes.a) == list(range(1, len(load.acked) + 2))


def test_a_closed_encrypted_database_is_known_by_databases_and_relocates(cluster):
    boxes = Boxes(cluster, "sqlcipher", "DELETE", "vault", {"databases": ["vault"]}, PER_REQUEST="1")
    replicate(boxes.a)
    power_off(boxes.a)
    exported = export(cluster, "ltx", "--ltx")
    assert exported["databases"] == ["vault"] and "Litestream" in exported["warnings"][-1]["reason"]
    assert boxes.state_in(cluster.root / "ltx")["entries"] == [1]
    relocate(cluster)
    assert served_entries(boxes.b) == [1]


@pytest.mark.parametrize("how", [["--offline"], []], ids=["offline", "live"])
@pytest.mark.parametrize("kind, mode", [("sqlcipher", "WAL"), ("sqlcipher", "DELETE"), ("vfs-cipher", "WAL"),
                                        ("plain-header", "WAL"), ("checksums", "WAL")])
def test_a_move_under_load_loses_no_commit(cluster, kind, mode, how):
    boxes = Boxes(cluster, kind, mode)
    load = cluster.load(boxes.a, boxes.b, rate=50, first=2)
    until(lambda: len(load.acked) > 10)
    cluster.verb("run", "--to", "uk", *how)
    load.stop()
    assert {1, *(n for n, _, _ in load.acked)} <= set(served_entries(boxes.b))


def test_all_commits_in_a_wal_of_the_checksum_vfs_arrive(cluster):
    boxes = Boxes(cluster, "checksums", "WAL")
    write_all(boxes.a, range(2, 150))
    cluster.move(boxes.b)
    assert served_entries(boxes.b) == list(range(1, 150))


def test_an_abort_gives_the_commits_of_the_checksum_vfs_back_to_the_source(cluster):
    boxes = Boxes(cluster, "checksums", "WAL")
    write_all(boxes.a, range(2, 10))
    cluster.advance(boxes.b, "sealed")
    cluster.abort()
    assert served_entries(boxes.a) == list(range(1, 10))


@pytest.mark.parametrize("kind", ["checksums", "sqlcipher", "vfs-cipher"])
def test_an_instance_that_is_created_from_a_killed_apps_directory_has_its_commits(cluster, kind):
    boxes = Boxes(cluster, kind, "WAL")
    write_all(boxes.a, range(2, 10))
    power_off(boxes.a)
    before = snapshot(boxes.a.dir())
    boxes.b.create("--from", boxes.a.dir(), host="copy.example.com")
    assert served_entries(boxes.b) == list(range(1, 10)) and snapshot(boxes.a.dir()) == before


def failure_of_sealing(cluster, target):
    assert cluster.move(target, status=4)["failed"]
    return cluster.item("db-tail")["detail"]


def test_a_move_stops_when_the_wal_has_lost_commits_that_the_index_lists(cluster):
    boxes = Boxes(cluster, "plain", "WAL")
    boxes.a.write(2)
    with open(boxes.a.dir() / "app.db-wal", "r+b") as wal:
        wal.seek(-100, os.SEEK_END)
        wal.write(b"damage")
    assert "its WAL has lost" in failure_of_sealing(cluster, boxes.b)
    assert not boxes.b.serves()


@pytest.mark.parametrize("kind", ["checksums", "vfs-cipher"])
def test_a_move_stops_when_altered_frames_have_no_index_to_vouch_for_them(cluster, kind):
    boxes = Boxes(cluster, kind, "WAL", LOCKING_MODE="EXCLUSIVE")
    assert "cannot be verified without a -shm file" in failure_of_sealing(cluster, boxes.b)


def test_a_live_move_does_not_stop_an_app_whose_restart_would_drop_commits(cluster):
    boxes = Boxes(cluster, "checksums", "WAL", LOCKING_MODE="EXCLUSIVE")
    cluster.verb("start", "--to", "uk")
    until(lambda: "cannot be verified without a -shm file" in cluster.view()["waiting"], "the reason")
    assert cluster.state() == "preparing" and served_entries(boxes.a) == [1]


def test_an_encrypted_database_with_no_index_moves_live_if_its_app_closes_it(cluster):
    boxes = Boxes(cluster, "vfs-cipher", "WAL", LOCKING_MODE="EXCLUSIVE", CLOSES="1")
    cluster.verb("run", "--to", "uk")
    assert served_entries(boxes.b) == [1]


@pytest.mark.parametrize("how", [["--offline"], []], ids=["offline", "live"])
def test_a_hot_journal_of_sqlcipher_is_rolled_back_without_the_key(cluster, how):
    boxes = Boxes(cluster, "sqlcipher", "DELETE", "vault")
    committed = (boxes.a.dir() / "vault").read_bytes()
    post(boxes.a, "/half")
    assert (boxes.a.dir() / "vault").read_bytes() != committed
    cluster.verb("run", "--to", "uk", *how)
    assert served_entries(boxes.b) == [1]
    [parked] = until(lambda: boxes.a.parked("data/vault"))
    assert os.listdir(parked.parent) == ["vault"] and boxes.state_in(parked.parent)["entries"] == [1]


@pytest.mark.parametrize("kind", ["vfs-cipher", "plain-header"])
def test_a_hot_journal_with_checksums_of_the_plaintext_is_left_to_the_app(cluster, kind):
    boxes = Boxes(cluster, kind, "DELETE")
    post(boxes.a, "/half")
    assert "only its app can roll back" in failure_of_sealing(cluster, boxes.b)
    cluster.abort()
    assert served_entries(boxes.a) == [1]
    cluster.move(boxes.b)
    assert served_entries(boxes.b) == [1]


@pytest.mark.parametrize("written", [[], [2, 3]], ids=["clean", "written"])
@pytest.mark.parametrize("kind, mode", [("sqlcipher", "WAL"), ("sqlcipher", "DELETE"), ("checksums", "WAL")])
def test_a_rollback_returns_every_commit(cluster, kind, mode, written):
    boxes = Boxes(cluster, kind, mode, "vault")
    if mode == "DELETE":
        # Only the source sees a journal, so the target has no sign that the file is a database.
        post(boxes.a, "/half")
    boxes.b.configure(app={"health": {"soak": FOREVER}})
    cluster.verb("start", "--to", "uk")
    until(lambda: cluster.state() == "probing" and boxes.b.serves())
    write_all(boxes.b, written)
    cluster.verb("abort")
    until(lambda: cluster.state() == "none")
    assert served_entries(boxes.a) == [1, *written]
    assert bool(boxes.a.parked("undo/*")) == bool(written)


def test_uploads_that_only_look_like_encrypted_databases_arrive_byte_for_byte(cluster, a, b):
    plain_wal = (a.dir() / "app.db-wal").read_bytes()
    uploads = {
        "alone": os.urandom(8192), "notes": os.urandom(8192), "notes-wal": b"", "notes-journal": bytes(600),
        "backup.db": os.urandom(8192), "backup.db-wal": plain_wal, "odd.db": os.urandom(8191),
        "sealed.db": os.urandom(8192), "sealed.db-wal": os.urandom(5000), "random.db": os.urandom(8192)
    }
    for name, content in uploads.items():
        (a.dir() / "files" / name).write_bytes(content)
    expected = snapshot(a.dir() / "files")
    cluster.advance(b, "sealed")
    assert export(cluster, "sealed")["databases"] == ["app.db", "files/random.db"]
    cluster.advance(b, "landed")
    assert snapshot(b.dir() / "files") == expected
