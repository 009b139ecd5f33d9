"""rehome must not hurt the apps around it: by filling their disk, locking their databases or a reload."""
import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest

from harness import HOST, replace, snapshot, until
from standby import await_copy, entries, export, power_off, relocate, replicate

MIB = 1 << 20
NO_ROOM = "has no room beyond moves.reserve"

# Commits transfers without a break and with no busy timeout. Any error ends it.
TRANSFERS = """import itertools, sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=0)
db.executescript(sys.argv[2])
for n in itertools.count():
    db.execute('UPDATE accounts SET balance = balance + 1 WHERE id % 500 = ?', (n % 500, ))
    db.execute('UPDATE accounts SET balance = balance - 1 WHERE id % 500 = ?', ((n + 57) % 500, ))
    db.commit()
"""

# Keeps the newest few of a stream of small databases, each with two rows from one commit.
SHORT_LIVED = """import contextlib, itertools, os, sqlite3, sys, time
for n in itertools.count():
    with contextlib.closing(sqlite3.connect(f'{sys.argv[1]}/job-{n}.db', timeout=0)) as db:
        db.executescript(f'PRAGMA journal_mode={sys.argv[2]}; BEGIN; CREATE TABLE pair(n);'
                         'INSERT INTO pair VALUES(randomblob(5000)), (randomblob(5000)); COMMIT')
    if n >= 5:
        os.unlink(f'{sys.argv[1]}/job-{n - 5}.db')
    time.sleep(0.005)
"""


@contextlib.contextmanager
def watching(folder, least):
    """Fails if the free space there is ever found below `least`."""
    seen, done = [], threading.Event()

    def watch():
        while not done.wait(0.001):
            seen.append(shutil.disk_usage(folder).free)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert min(seen) >= least


def fill(folder, leaving):
    with open(folder / "filler", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free - leaving)


def small_disk(cluster, name, size):
    cluster.mount(cluster.root / name, size)
    return cluster.root / name


def source_with_a_stale_size(cluster):
    a = cluster.box("ie-1", moves={"heartbeat": "20s"}).start()
    a.create()
    a.write(1)
    return a


def target_on(cluster, disk, **moves):
    return cluster.box("uk-1", region="uk", data_dir=str(disk / "data"), moves=moves).start()


def grow(box, size):
    (box.dir() / "files" / "large").write_bytes(b"x" * size)


def test_the_gate_on_the_holder_measures_the_instance(cluster):
    a = source_with_a_stale_size(cluster)
    target_on(cluster, small_disk(cluster, "disk", "150m"))
    grow(a, 201 * MIB)
    plan = a.json("move", "start", HOST, "--to", "uk", "--dry-run", status=None)
    assert not plan["ok"] and [each["code"] for each in plan["blockers"]] == ["no_space"]
    for verb in ("start", "stage"):
        assert a.refusal("move", verb, HOST, "--to", "uk")["code"] == "no_space"


@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_move_that_was_started_on_a_stale_size_sends_nothing_and_stops_no_app(cluster, mode):
    a = source_with_a_stale_size(cluster)
    disk = small_disk(cluster, "disk", "150m")
    target_on(cluster, disk)
    pid = a.json("instance", "show", HOST)["pid"]
    grow(a, 201 * MIB)
    with watching(disk, 140 * MIB):
        done = cluster.ops.run("move", "run", HOST, "--to", "uk", *mode, status=None)
    assert done.returncode != 0 and "moves.reserve" in done.stdout + done.stderr
    assert a.serves() and a.json("instance", "show", HOST)["pid"] == pid


def test_staging_stays_out_of_the_reserve_when_the_targets_free_space_is_stale(cluster, a):
    disk = small_disk(cluster, "disk", "150m")
    b = target_on(cluster, disk, heartbeat="1m")
    grow(a, 40 * MIB)
    # While the target is down, it can neither stage anything nor tell the source that its disk has filled.
    b.kill()
    cluster.verb("start", "--to", "uk")
    until(lambda: cluster.staged("files-*.zst.age"))
    fill(disk, leaving=80 * MIB)
    with watching(disk, 63 * MIB):
        b.start()
        until(lambda: NO_ROOM in str(cluster.view()))
    assert a.serves()
    (disk / "filler").unlink()
    until(lambda: cluster.state() == "none")
    if cluster.record()["holder"] == a.name:
        # Its last heartbeat may have told of the full disk.
        b.kill()
        b.start()
        cluster.verb("run", "--to", "uk")
    assert until(b.serves)


def test_an_offline_landing_that_cannot_fit_goes_on_once_there_is_room(cluster, a):
    disk = small_disk(cluster, "disk", "150m")
    b = target_on(cluster, disk)
    grow(a, 40 * MIB)
    cluster.advance(b, "sealed")
    fill(disk, leaving=80 * MIB)
    with watching(disk, 79 * MIB):
        cluster.verb("flip")
        until(lambda: NO_ROOM in cluster.view()["waiting"])
    (disk / "filler").unlink()
    until(lambda: not cluster.view()["failed"])
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_move_waits_for_a_directory_store_and_goes_on_after_a_reload_with_a_lower_reserve(cluster, a):
    disk = small_disk(cluster, "disk", "80m")
    b = cluster.box("uk-1", region="uk", data_store=f"file://{disk}/store").start()
    (a.dir() / "files" / "large").write_bytes(os.urandom(30 * MIB))
    with watching(disk, 60 * MIB):
        cluster.verb("start", "--to", "uk")
        until(lambda: NO_ROOM in cluster.view()["waiting"])
    a.rewire(moves={"reserve": "8MiB"})
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.serves()


def test_a_cut_and_its_control_objects_may_use_the_reserve(cluster, a):
    disk = small_disk(cluster, "disk", "100m")
    b = cluster.box("uk-1", region="uk", data_dir=str(disk / "data"),
                    data_store=f"file://{disk}/store").start()
    # The last write comes after every round that was sent ahead.
    script = f"head -c 3000000 /dev/urandom >{a.dir()}/files/last; fallocate -l 80M {disk}/filler"
    a.configure(hooks={"before_cut": {"exec": ["/bin/sh", "-c", script]}})
    assert cluster.verb("run", "--to", "uk")["last"]["outcome"] == "done"
    assert b.serves() and (disk / "data" / "instances" / HOST / "data" / "files" / "last").exists()
    assert (disk / "filler").stat().st_size == 80 * MIB


def replicating_to(cluster, disk, **moves):
    a = cluster.box("ie-1", data_store=f"file://{disk}/store", moves=moves).start()
    a.create()
    a.write(1)
    return a


@pytest.mark.parametrize("reserve", [0, 8 * MIB])
def test_a_standby_copy_recovers_from_a_store_that_it_has_filled(cluster, reserve):
    shutil.rmtree(cluster.store)
    cluster.mount(cluster.store, "24m")
    cluster.ops.run("store", "create")
    a = cluster.box("ie-1", moves={"reserve": reserve}).start()
    a.create()
    a.write(1)
    replicate(a)
    with watching(cluster.store, reserve - 2 * MIB):
        replace(a.dir() / "files" / "large", os.urandom(30 * MIB))
        until(lambda: "the standby copy is not up to date" in a.log())
    export(cluster, "old")
    assert entries(cluster.root / "old") == [1]
    (a.dir() / "files" / "large").unlink()
    a.write(2)
    await_copy(cluster)
    export(cluster, "new")
    assert entries(cluster.root / "new") == [1, 2]


def test_room_for_two_copies_and_a_bit_keeps_a_changing_instance_up_to_date(cluster):
    disk = small_disk(cluster, "disk", "28m")
    a = replicating_to(cluster, disk, reserve="8MiB")
    for number in range(8):
        (a.dir() / "files" / f"part-{number}").write_bytes(os.urandom(MIB))
    replicate(a)
    with watching(disk, 7 * MIB):
        for number in range(20):
            replace(cluster.root / "part", os.urandom(MIB))
            (cluster.root / "part").rename(a.dir() / "files" / f"part-{number % 8}")
            await_copy(cluster)
    power_off(a)
    export(cluster, "out")
    assert snapshot(cluster.root / "out" / "files") == snapshot(a.dir() / "files")


def test_a_file_that_was_too_large_for_a_while_leaves_the_copy_room_to_renew_itself(cluster):
    def put(size):
        replace(cluster.root / "part", os.urandom(size * MIB))
        (cluster.root / "part").rename(a.dir() / "files" / "large")

    a = replicating_to(cluster, small_disk(cluster, "disk", "36m"), reserve="8MiB")
    put(10)
    replicate(a)
    put(50)
    until(lambda: "the standby copy is not up to date" in a.log())
    for _ in range(3):
        put(10)
        await_copy(cluster)
    export(cluster, "out")
    assert snapshot(cluster.root / "out" / "files") == snapshot(a.dir() / "files")


def keep_transferring(cluster, path, pragmas, accounts=10_000):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance, padding)")
        db.executemany("INSERT INTO accounts VALUES(?, 0, zeroblob(3000))", [(n, ) for n in range(accounts)])
    before = path.stat().st_mtime_ns
    writer = cluster.own(subprocess.Popen(["/usr/bin/python3", "-c", TRANSFERS, path, pragmas]))
    until(lambda: path.stat().st_mtime_ns != before)
    return writer


def is_stopped(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1][0] == "T"


@pytest.mark.parametrize("pragmas", [
    "PRAGMA journal_mode=DELETE", "PRAGMA journal_mode=PERSIST; PRAGMA synchronous=OFF",
    "PRAGMA journal_mode=TRUNCATE; PRAGMA cache_size=5", "PRAGMA journal_mode=MEMORY"
], ids=["delete", "persist", "truncate-spilling", "memory"])
def test_a_busy_app_with_a_rollback_journal_and_no_busy_timeout_gets_no_error(cluster, a, pragmas):
    writer = keep_transferring(cluster, a.dir() / "bank.db", pragmas)
    replicate(a, "100ms")
    for number in range(3):
        await_copy(cluster)
        assert export(cluster, f"out-{number}")["warnings"] == []
        with contextlib.closing(sqlite3.connect(cluster.root / f"out-{number}" / "bank.db")) as db:
            total, credit = db.execute("SELECT sum(balance), sum(max(balance, 0)) FROM accounts").fetchone()
        assert total == 0 and credit >= 0
    assert writer.poll() is None


def test_the_interval_is_stretched_for_an_app_that_is_paused_and_that_is_said(cluster, a):
    writer = keep_transferring(cluster, a.dir() / "bank.db", "PRAGMA synchronous=OFF", accounts=4000)
    replicate(a, "100ms")
    until(lambda: a.json("instance", "show", HOST)["stretched_interval"])
    assert "the standby interval is stretched from 100ms to" in a.log()
    writer.kill()
    writer.wait()
    with contextlib.closing(sqlite3.connect(a.dir() / "bank.db")) as db:
        db.execute("SELECT count(*) FROM accounts")  # Rolls back the writer's last transaction.
    until(lambda: not a.json("instance", "show", HOST)["stretched_interval"])


def test_an_app_is_resumed_if_the_agent_is_killed_in_a_pause(cluster, a):
    writer = keep_transferring(cluster, a.dir() / "bank.db", "PRAGMA synchronous=OFF", accounts=30_000)
    a.run("instance", "replicate", HOST, "--every", "100ms")

    def has_frozen_the_agent_in_a_pause():
        if not any(is_stopped(writer) for _ in range(20_000)):
            return False
        a.agent.send_signal(signal.SIGSTOP)
        until(lambda: is_stopped(a.agent))
        return is_stopped(writer) or a.agent.send_signal(signal.SIGCONT)

    until(has_frozen_the_agent_in_a_pause)
    a.kill()
    until(lambda: not is_stopped(writer))
    assert until(a.serves) and writer.poll() is None


def test_a_scratch_copy_stays_out_of_the_reserve(cluster):
    disk = small_disk(cluster, "disk", "120m")
    a = cluster.box("ie-1", data_dir=str(disk / "data")).start()
    a.create()
    bank = disk / "data" / "instances" / HOST / "data" / "bank.db"
    keep_transferring(cluster, bank, "PRAGMA synchronous=OFF")
    with watching(disk, 63 * MIB):
        a.run("instance", "replicate", HOST, "--every", "200ms")
        until(lambda: NO_ROOM in a.log())
    a.rewire(moves={"reserve": "8MiB"})
    await_copy(cluster)


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
@pytest.mark.thorough
def test_an_app_that_keeps_creating_and_deleting_databases_gets_whole_copies(cluster, a, b, journal_mode):
    (a.dir() / "files" / "slow").write_bytes(os.urandom(4 * MIB))
    jobs = cluster.own(subprocess.Popen(["/usr/bin/python3", "-c", SHORT_LIVED, a.dir(), journal_mode]))
    replicate(a)
    for n in range(2, 12):
        a.write(n)
        await_copy(cluster)
        out = cluster.root / f"out-{n}"
        assert export(cluster, out.name)["warnings"] == [] and entries(out) == list(range(1, n + 1))
        for path in out.glob("job-*.db"):
            with contextlib.closing(sqlite3.connect(path)) as db:
                has_table = db.execute("SELECT count(*) FROM sqlite_master").fetchone() == (1, )
                assert not has_table or db.execute("SELECT count(*) FROM pair").fetchone() == (2, )
    assert jobs.poll() is None
    power_off(a)
    relocate(cluster)
    assert b.entries() == list(range(1, 12))


def test_a_reload_refuses_an_app_that_is_newly_broken_in_the_way_that_another_is(cluster):
    program = cluster.root / "program"
    shutil.copy("/bin/true", program)
    box = cluster.box("ie-1", apps={"first": {"command": [str(program)]}}).start()
    program.unlink()
    box.rewire(moves={"max_moves": 2})
    box.write_config(apps={"second": {"command": [str(program)]}})
    box.agent.send_signal(signal.SIGHUP)
    until(lambda: "changed nothing" in box.log())
    assert "cannot run app second" in box.log() and box.log().count("rewired from") == 1
