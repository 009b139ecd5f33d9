"""What went wrong for others. docs/guarantees.md lists every case, with the tests that other files have."""
import contextlib
import os
import shutil
import sqlite3
import stat
import sys

import pytest

import ledger
from harness import HOST, matching, until

HOUR = 3_600_000
DATABASES = ["primary", "cache", "queue", "cable"]
# Each number goes into all four in turn, so at any one moment they differ by at most one, and in this order.
FOUR_DATABASES = f"""
import itertools, os, sqlite3, time
os.makedirs("storage/ab", exist_ok=True)
all_four = [sqlite3.connect(f"storage/{{name}}.sqlite3", isolation_level=None) for name in {DATABASES}]
for db in all_four:
    db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS t(n INTEGER PRIMARY KEY)")
found = [db.execute("SELECT count(*) FROM t").fetchone()[0] for db in all_four]
with open(os.environ["WITNESS"] + "/found", "a") as log:
    print(*found, file=log)
for n in itertools.count(found[-1] + 1):
    for db in all_four:
        db.execute("INSERT OR IGNORE INTO t VALUES(?)", (n, ))
    with open(f"storage/ab/upload-{{n % 20}}", "w") as upload:
        upload.write(str(n))
    time.sleep(0.002)
"""


def foreign_sidecars(folder):
    """The WAL and the index of one database, and the hot journal of another."""
    folder.mkdir()
    with contextlib.closing(sqlite3.connect(folder / "app.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE ledger(n); INSERT INTO ledger VALUES(999)")
        found = {name: (folder / name).read_bytes() for name in ("app.db-wal", "app.db-shm")}
    with contextlib.closing(sqlite3.connect(folder / "other.db", isolation_level=None)) as db:
        db.executescript("CREATE TABLE t AS SELECT randomblob(200000) AS x; PRAGMA cache_size=2;"
                         "BEGIN; UPDATE t SET x = randomblob(300000)")
        return {**found, "app.db-journal": (folder / "other.db-journal").read_bytes()}


def lay(sidecars, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in sidecars.items():
        (folder / name).write_bytes(content)


def assert_whole_and_parked(box, entries, sidecars):
    assert box.entries() == entries and ledger.query(box.dir(), "PRAGMA integrity_check") == [("ok", )]
    for name, content in sidecars.items():
        assert content in [path.read_bytes() for path in box.parked(f"data/{name}")]


def test_another_databases_sidecars_at_the_targets_path_are_parked(live):
    sidecars = foreign_sidecars(live.cluster.root / "foreign")
    lay(sidecars, live.b.dir())
    live.run()
    assert_whole_and_parked(live.b, [1], sidecars)


def test_another_databases_sidecars_are_parked_before_a_dirty_return(live):
    sidecars = foreign_sidecars(live.cluster.root / "foreign")
    live.to_probing()
    live.b.write(2)
    shutil.rmtree(live.a.dir())
    lay(sidecars, live.a.dir())
    live.cluster.verb("abort")
    assert live.end()["outcome"] == "rolled_back"
    assert_whole_and_parked(live.a, [1, 2], sidecars)


def test_modes_arrive_exactly_under_a_strict_umask_and_as_they_are_after_staging(cluster, a):
    usual = os.umask(0o077)
    try:
        b = cluster.box("b").start()
    finally:
        os.umask(usual)
    modes = {"hook": 0o755, "key": 0o600, "object": 0o444, "changed": 0o644, "files": 0o2775}
    for name, mode in modes.items():
        (a.dir() / name).touch()
        (a.dir() / name).chmod(mode)
    cluster.verb("stage", "--to", b.name)
    until(lambda: cluster.view()["staging"]["ready"])
    modes["changed"] = 0o750
    (a.dir() / "changed").chmod(modes["changed"])
    cluster.verb("run", "--to", b.name)
    assert {name: stat.S_IMODE((b.dir() / name).stat().st_mode) for name in modes} == modes


@pytest.mark.parametrize("slow", ["source", "target"])
def test_a_clock_that_is_an_hour_behind_is_named_and_stops_no_app(cluster, a, b, slow):
    box = a if slow == "source" else b
    box.configure(hooks={"clock": {"stub": "ok", "result": {"offset": -HOUR}}})
    refusal = cluster.ops.refusal("move", "start", HOST, "--to", b.name)
    assert box.name in refusal["error"] and "clock" in refusal["error"]
    a.write(2)


def test_a_move_goes_by_counters_though_object_times_are_scrambled(cluster, a, b):
    for n in (2, 3, 4):
        a.write(n)
        cluster.verb("stage", "--to", b.name)
        until(lambda: cluster.view()["staging"]["ready"])
    a.write(5)
    cluster.advance(b, "sealed")
    for age, path in enumerate(sorted(cluster.staged(), key=os.path.getmtime)):
        os.utime(path, (1_700_000_000 - 3600 * age, ) * 2)
    with b.away():
        shutil.rmtree(b.data / "staging")
    cluster.verb("follow")
    assert b.entries() == [1, 2, 3, 4, 5]


def test_an_env_file_arrives_byte_for_byte_past_another_and_shows_in_no_log(cluster, b):
    env = b'export A="it costs \\$5"\r\nB=\'$A stays-hidden\'\r\nC="one\r\nand stays-hidden"\r\n'
    (cluster.root / "env").write_bytes(env)
    a = cluster.box("a", log_level="debug", trace=True).start()
    a.create("--env-file", cluster.root / "env", "--env-format", "shell")
    b.configure(log_level="debug", trace=True)
    b.home().mkdir(parents=True)
    (b.home() / "app.env").write_text("A=other\nD=other\n")
    cluster.verb("run", "--to", b.name)
    found = b.environment()
    assert list(map(found.get, "ABCD")) == ["it costs $5", "$A stays-hidden", "one\nand stays-hidden", None]
    assert (b.home() / "app.env").read_bytes() == env
    assert [path.read_text() for path in b.parked("app.env")] == ["A=other\nD=other\n"]
    assert "stays-hidden" not in a.log() + b.log()


def test_an_uploaded_database_arrives_byte_for_byte_and_a_broken_one_names_the_way_past(cluster, a, b):
    upload = a.dir() / "files/upload"
    with contextlib.closing(sqlite3.connect(upload)) as db:
        db.executescript("CREATE TABLE t(x); CREATE INDEX i ON t(x); INSERT INTO t VALUES (zeroblob(9000))")
    sound = upload.read_bytes()
    broken = sound[:4096] + bytes(4096) + sound[8192:]
    (a.dir() / "files/broken").write_bytes(broken)
    b.configure(app={"block_on_damage": True})
    reason = cluster.verb("run", "--to", b.name, status=4)["last"]["reason"]
    assert "files/broken" in reason and "databases" in reason
    for box in (a, b):
        box.configure(app={"databases": ["app.db", "files/upload"]})
    cluster.verb("run", "--to", b.name)
    assert [(b.dir() / "files" / name).read_bytes() for name in ("upload", "broken")] == [sound, broken]


def test_four_live_databases_among_the_uploads_are_sealed_at_one_moment(cluster):
    (cluster.root / "four.py").write_text(FOUR_DATABASES)
    app = {"command": [sys.executable, "-S", str(cluster.root / "four.py")], "port": None, "health": None,
           "env": {"PORT": None}}
    a, b = (cluster.box(name, app=app).start() for name in "ab")
    a.create()
    until(lambda: len(matching(a.dir(), "storage/ab/*")) == 20)
    cluster.verb("run", "--to", b.name)
    starts = cluster.witness / "found"
    until(lambda: starts.read_text().count("\n") == 2)
    arrived = [int(count) for count in starts.read_text().splitlines()[1].split()]
    (left, ) = a.parked("data/storage")
    for name, count in zip(DATABASES, arrived):
        with contextlib.closing(sqlite3.connect(left / f"{name}.sqlite3")) as db:
            assert db.execute("SELECT count(*) FROM t").fetchone() == (count, )
    assert arrived == sorted(arrived, reverse=True) and 20 <= arrived[-1] >= arrived[0] - 1
