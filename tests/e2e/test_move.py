"""Offline moves, from start to finish."""
import hashlib
import json
import os
import pwd
import shutil
import signal
import sqlite3
import stat
import subprocess
from pathlib import Path

import pytest

import ledger
from harness import HOST, LANDING_ITEMS, PATIENCE, REHOME, matching, read_json, slow_sealer, snapshot, until


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_an_app_under_load_moves_there_and_back_and_loses_nothing(cluster, journal_mode):
    a, b = (cluster.box(name, app={"env": {"JOURNAL_MODE": journal_mode}}).start() for name in ("a", "b"))
    a.create()
    load = cluster.load(a, b)
    for generation, (source, target) in enumerate([(a, b), (b, a)], start=2):
        enough = len(load.acked) + 60
        until(lambda: len(load.acked) > enough)
        view = cluster.move(target)
        assert (view["state"], view["last"]["outcome"], view["serving"]) == ("none", "done", "running")
        assert view["last"]["pause_ms"] > 0
        until(lambda: load.acked[-1][2] == target.port)
        shown = target.json("instance", "show", HOST)
        assert (shown["box"], shown["generation"], shown["running"]) == (target.name, generation, True)
        assert not source.serves() and not source.dir().exists() and len(source.parked("data/app.db")) == 1
        assert source.json("instance", "show", HOST)["running"] is False
    load.stop()
    assert load.lost(a.dir()) == []
    ports = [port for _, _, port in load.acked]
    assert [port for port, before in zip(ports, [None] + ports) if port != before] == [a.port, b.port, a.port]


def test_a_moved_fossil_repository_passes_its_own_integrity_check(cluster):
    fossil = {
        "command": [shutil.which("fossil"), "server", "repo.fossil", "--port",
                    "127.0.0.1:{port}"], "health": {"http": "/timeline"}, "env": {"HOME": "{dir}"}, "version":
        [shutil.which("fossil"), "version"], "user": "nobody" if os.geteuid() == 0 else None
    }
    a, b = (cluster.box(name, app=fossil).start() for name in ("a", "b"))
    site = cluster.root / "site"
    site.mkdir()

    def run(*arguments, **options):
        environment = {**os.environ, "USER": "test", "FOSSIL_HOME": str(cluster.root)}
        return subprocess.run(["fossil", *arguments], env=environment, check=True, capture_output=True,
                              text=True, **options).stdout

    run("init", site / "repo.fossil")
    run("wiki", "create", "Hello", "-R", site / "repo.fossil", input="carried across")
    a.create("--from", site)
    assert b"carried across" in ledger.ask(a.port, "GET", "/wiki/Hello")
    cluster.move(b)
    assert b"carried across" in ledger.ask(b.port, "GET", "/wiki/Hello")
    b.run("instance", "stop", HOST)
    verdict = run("test-integrity", "-R", b.dir() / "repo.fossil")
    assert " 0 errors" in verdict and "integrity-check: ok" in verdict


def test_the_demo_moves_fossil_and_cleans_up(cluster):
    scratch = cluster.root / "tmp"
    scratch.mkdir()
    scratch.chmod(0o755)
    done = subprocess.run([Path(__file__).parents[1] / "demo" / "demo.sh", REHOME], capture_output=True,
                          text=True, env={**os.environ, "TMPDIR": str(scratch)}, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("writes lost:         0") == 2 and "was rolled back" in done.stdout
    assert list(scratch.iterdir()) == []


def test_an_operator_gives_each_verb_and_sees_the_whole_manifest(cluster, a, b):
    idle = cluster.view()
    assert (idle["state"], idle["id"], idle["can_abort"], idle["next"]) == ("none", None, False, "")
    started = cluster.verb("start", "--to", "uk", "--offline")
    assert {
        key: started[key]
        for key in ("mode", "state", "from", "to", "source", "target", "boxes", "next")
    } == {
        "mode": "offline", "state": "stopping", "from": "ie", "to": "uk", "source": "ie-1", "target": "uk-1",
        "boxes": ["ie-1"], "next": "seal"
    }
    assert [view["host"] for view in cluster.ops.json("move", "list")] == [HOST]
    assert cluster.verb("seal", "--wait")["sealer"] == "ie-1"
    assert not a.serves()
    assert cluster.verb("flip", "--wait")["state"] == "landing"
    landed = cluster.await_gate()
    assert (landed["state"], landed["next"], landed["can_abort"]) == ("landed", "open", True)
    assert not b.serves()
    assert [item["id"] for item in landed["items"]] == [item["id"] for item in idle["items"]]
    assert [item["id"] for item in landed["items"] if item["status"] == "ok"
            ] == ["eligible", "tombstone", "db-tail", "archive", "carry", "audit", *LANDING_ITEMS]
    assert {item["status"] for item in landed["items"]} == {"ok", "unchecked"}
    assert [(r["role"], r["box"], r["phase"], r["fresh"])
            for r in landed["reports"]] == [("source", "ie-1", "stopped", True),
                                            ("sealer", "ie-1", "sealed", True),
                                            ("target", "uk-1", "landed", True)]
    assert cluster.verb("open")["can_abort"] is False
    assert cluster.verb("finish", "--wait")["state"] == "finishing"
    assert b.entries() == [1]
    assert cluster.verb("finish", "--wait")["last"]["id"] == started["id"]

    events = cluster.verb("log")
    me = pwd.getpwuid(os.geteuid()).pw_name
    assert [(event["step"], event["to"], event["by"]) for event in events] == [("start", "stopping", me),
                                                                               ("seal", "sealing", me),
                                                                               ("sealed", "sealed", "ie-1"),
                                                                               ("flip", "landing", me),
                                                                               ("landed", "landed", "uk-1"),
                                                                               ("open", "open", me),
                                                                               ("finish", "finishing", me),
                                                                               ("finish", "none", me)]
    assert cluster.ops.json("move", "list") == []


def test_a_finished_move_leaves_nothing_behind_but_what_it_parked(cluster, a, b):
    cluster.move(b)
    assert cluster.staged() == []
    assert read_json(cluster.store / "lock.json")["slots"] == []
    assert a.registry("SELECT * FROM instances") == []

    def leftovers():
        folders = [box.data / name for box in (a, b) for name in ("journals", "lanes", "staging", "cache")]
        return [path for folder in [*folders, cluster.store / "moves"] for path in matching(folder, "*")]

    until(lambda: not leftovers())
    until(lambda: len(list((cluster.store / "events" / HOST).iterdir())) == 8)


@pytest.mark.parametrize("state", ["stopping", "sealing", "sealed", "landing", "landed"])
def test_an_abort_brings_the_source_back_with_its_data(cluster, a, b, state):
    a.with_faults()
    b.with_faults()
    inode = a.dir().stat().st_ino
    if state == "sealing":
        with a.blocked_at("sealer/archive.send"):
            cluster.advance(b, "stopping")
            cluster.verb("seal")
            until(lambda: cluster.item("archive")["detail"])
            assert cluster.verb("abort")["state"] == "reverting"
    elif state == "landing":
        with b.blocked_at("landing.config/settings.render"):
            cluster.advance(b, "sealed")
            cluster.verb("flip")
            cluster.await_item("files", "ok")
            assert cluster.verb("abort")["state"] == "reverting"
    else:
        cluster.advance(b, state)
    assert a.dir().stat().st_ino == inode
    cluster.abort()

    flipped = state in ("landing", "landed")
    shown = a.json("instance", "show", HOST)
    assert (shown["box"], shown["region"], shown["generation"]) == ("ie-1", "ie", 3 if flipped else 1)
    a.write(2)
    assert a.entries() == [1, 2] and a.dir().stat().st_ino == inode
    until(lambda: b.registry("SELECT * FROM instances") == [] if (b.data / "registry.db").exists() else True)
    assert not b.dir().exists() and len(b.parked("data")) == flipped
    assert cluster.staged() == []
    cluster.move(b)
    assert b.entries() == [1, 2]


def test_a_second_abort_succeeds_and_writes_nothing(cluster, a, b):
    cluster.advance(b, "sealed")
    cluster.verb("abort")
    a.stop()
    b.stop()
    before = snapshot(cluster.store)
    assert cluster.verb("abort")["state"] == "reverting"
    assert snapshot(cluster.store) == before


def test_a_target_that_was_away_reverts_late_and_then_takes_a_new_move(cluster, a, b):
    cluster.advance(b, "landed")
    b.kill()
    cluster.abort()
    a.write(2)
    cluster.verb("start", "--to", b.name, "--offline")
    b.start()
    cluster.verb("follow")
    assert b.entries() == [1, 2] and len(b.parked("data/app.db")) == 1


def test_move_run_exits_with_4_when_somebody_aborts(cluster, a, b):
    a.kill()
    run = cluster.ops.spawn("--json", "move", "run", HOST, "--to", b.name, "--offline")
    until(lambda: cluster.state() == "stopping")
    cluster.verb("abort")
    a.start()
    output, _ = run.communicate(timeout=PATIENCE)
    assert (run.returncode, json.loads(output)["last"]["outcome"]) == (4, "aborted")


def test_interrupting_move_run_leaves_the_move_going_and_says_how_to_follow_it(cluster, a, b):
    a.kill()
    run = cluster.ops.spawn("move", "run", HOST, "--to", b.name, "--offline")
    assert run.stderr.readline().startswith("Moving") and "Stopping the app" in run.stderr.readline()
    run.send_signal(signal.SIGINT)
    assert f"rehome move follow {HOST}" in run.stderr.read()
    assert run.wait() == 1 and cluster.state() == "stopping"
    a.start()
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_the_status_shows_how_many_bytes_are_done(cluster, a, b):
    (a.dir() / "big").write_bytes(os.urandom(12 << 20))
    cluster.advance(b, "stopping")
    a.rewire(hooks={"fault": slow_sealer(), "runtime.version": {"stub": "wait"}})
    cluster.verb("seal")
    progress = until(lambda: (shown := cluster.view()["progress"]) and shown["bytes"] and shown)
    assert (progress["box"], progress["activity"]) == ("ie-1", "sending")
    assert 0 < progress["bytes"] <= progress["total"] and progress["total"] > 12 << 20


def fill(path, page_size, journal_mode, rows):
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(f"""PRAGMA page_size={page_size}; PRAGMA journal_mode={journal_mode};
        CREATE TABLE IF NOT EXISTS t(x); DELETE FROM t WHERE rowid > {rows};
        WITH RECURSIVE c(i) AS (SELECT count(*) FROM t UNION ALL SELECT i + 1 FROM c WHERE i < {rows})
        INSERT INTO t SELECT randomblob(900) FROM c WHERE i < {rows}; VACUUM""")
    db.close()


def test_staged_rounds_are_reused_while_databases_grow_shrink_and_vanish(cluster, a, b):
    shapes = {
        "small.db": (512, "DELETE"), "sub/huge.sqlite": (65536, "WAL"), "plain": (4096, "TRUNCATE"),
        "gone.db": (8192, "PERSIST")
    }
    (a.dir() / "sub").mkdir()
    (a.dir() / "photo").write_bytes(os.urandom(6 << 20))
    for rows in ([300, 300, 300, 300], [600, 20, 300, 0]):
        for (name, shape), count in zip(shapes.items(), rows):
            fill(a.dir() / name, *shape, count)
        pid = a.json("instance", "show", HOST)["pid"]
        assert cluster.verb("stage", "--to", b.name)["staging"] == {"target": "uk-1", "ready": True}
        assert a.json("instance", "show", HOST)["pid"] == pid and cluster.state() == "none"
    ahead = set(cluster.staged())
    for path in a.dir().glob("gone.db*"):
        path.unlink()
    fill(a.dir() / "small.db", 512, "DELETE", 10)
    fill(a.dir() / "new.db", 1024, "WAL", 50)
    a.write(2)

    cluster.advance(b, "sealed")
    assert ahead < set(cluster.staged())
    assert sum(path.stat().st_size for path in set(cluster.staged()) - ahead) < 1 << 20
    expected = {
        name: digest
        for name, digest in snapshot(a.dir()).items()
        if not name.startswith("app.db") and not name.endswith("-journal")
    }
    # The target has applied these already, so spoiling them now changes nothing.
    for path in ahead:
        path.write_bytes(bytes(path.stat().st_size))
    cluster.verb("follow")
    assert {name: digest
            for name, digest in snapshot(b.dir()).items() if not name.startswith("app.db")} == expected
    assert b.entries() == [1, 2]


def test_a_staged_copy_is_dropped_by_abort_and_by_a_move_elsewhere(cluster, a, b):
    c = cluster.box("us-1", region="us").start()
    for drop in (lambda: cluster.verb("abort"), lambda: cluster.move(c)):
        cluster.verb("stage", "--to", b.name)
        assert cluster.staged() and list((b.data / "staging").iterdir())
        drop()
        until(lambda: not cluster.staged() and not list((b.data / "staging").iterdir()))
    assert c.entries() == [1]


def test_a_source_that_has_lost_its_notes_on_staged_rounds_sends_everything_again(cluster, a, b):
    cluster.verb("stage", "--to", b.name)
    shutil.rmtree(a.data / "lanes")
    a.write(2)
    cluster.move(b)
    assert b.entries() == [1, 2]


def test_a_tree_arrives_with_its_modes_links_and_odd_names_and_the_operator_hears_what_did_not(cluster, a, b):
    top = a.dir()
    (top / "empty").mkdir()
    (top / "empty").chmod(0o2750)
    odd = top / os.fsdecode(b"caf\xe9 \n name")
    odd.write_text("x")
    odd.chmod(0o444)
    os.utime(odd, ns=(1, 1_500_000_000_123_456_789))
    os.link(odd, top / "twin")
    (top / "out").symlink_to("/usr/share")
    os.mkfifo(top / "pipe")
    (top / "skipped.log").write_text("stays")
    a.configure(app={"exclude": ["*.log"]})
    planned = a.json("move", "run", HOST, "--to", b.name, "--offline", "--dry-run")
    assert planned["ok"] and cluster.state() == "none"
    view = cluster.move(b)

    landed = b.dir() / odd.name
    assert (stat.S_IMODE(landed.stat().st_mode), landed.stat().st_mtime_ns) == (0o444,
                                                                                1_500_000_000_123_456_789)
    assert landed.samefile(b.dir() / "twin") and os.readlink(b.dir() / "out") == "/usr/share"
    assert stat.S_IMODE((b.dir() / "empty").stat().st_mode) == 0o2750
    for left in (planned["left"], view["left"]):
        assert {Path(each["path"]).name for each in left} >= {"out", "pipe", "skipped.log"}
    assert not (b.dir() / "skipped.log").exists() and a.parked("data/skipped.log")


def test_a_directory_that_its_owner_may_not_write_to_moves(cluster, b):
    a = cluster.box("a").start()
    a.create("--stopped")
    (a.dir() / "file").write_text("kept")
    a.dir().chmod(0o555)
    cluster.move(b)
    assert stat.S_IMODE(b.dir().stat().st_mode) == 0o555 and (b.dir() / "file").read_text() == "kept"


def test_a_stopped_instance_with_no_files_lands_an_empty_directory_and_stays_stopped(cluster, b):
    a = cluster.box("a").start()
    a.create("--stopped")
    assert cluster.move(b)["serving"] == "stopped"
    assert list(b.dir().iterdir()) == [] and not b.serves()
    assert b.json("instance", "start", HOST)["running"] and b.serves()


def test_an_apps_own_dir_is_used_and_parked_beside_itself(cluster):
    a, b = (cluster.box(name, app={"dir": str(cluster.root / f"srv-{name}" / "shop")}).start()
            for name in "ab")
    a.create()
    a.write(1)
    cluster.move(b)
    assert ledger.query(cluster.root / "srv-b" / "shop", "SELECT n FROM ledger") == [(1, )]
    assert [path.name for path in (cluster.root / "srv-a").iterdir()] == [".rehome"]
    assert list(cluster.root.glob(f"srv-a/.rehome/parked/{HOST}/*/shop/app.db"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run an app as another user")
def test_the_data_goes_to_the_apps_user_on_each_box(cluster):
    a = cluster.box("a", app={"user": "nobody"}).start()
    b = cluster.box("b", app={"user": "daemon"}).start()
    a.create()
    a.write(50)
    (cluster.witness / f"{HOST}.lock").chmod(0o666)
    cluster.move(b)
    b.write(100)
    assert {path.owner() for path in [b.dir(), *b.dir().rglob("*")]} == {"daemon"}


def test_rounds_go_to_the_targets_data_store(cluster, a):
    bulk = cluster.root / "bulk"
    b = cluster.box("b", data_store=f"file://{bulk}").start()
    cluster.advance(b, "sealed")
    assert list(bulk.glob("lanes/*/*/*/*.zst.age")) and cluster.staged() == []
    cluster.verb("follow")
    assert b.entries() == [1] and not list(bulk.glob("lanes/*"))
    assert read_json(bulk / "leases" / HOST / "b.json")["state"] == "taken"


def test_stock_tools_open_a_file_segment(cluster, a, b):
    content = os.urandom(5000)
    (a.dir() / "files" / "photo.jpg").write_bytes(content)
    cluster.advance(b, "sealed")
    (segment,) = cluster.staged("*.tar.zst.age")
    opened = subprocess.run([
        "bash", "-o", "pipefail", "-c", 'age -d -i "$0" "$1" | zstd -d | tar xO files/photo.jpg', cluster.key,
        segment
    ], capture_output=True, check=True)
    assert hashlib.sha256(opened.stdout).digest() == hashlib.sha256(content).digest() and not opened.stderr


def test_boxes_can_share_a_key_that_stock_age_made(cluster):
    cluster.key.unlink()
    subprocess.run(["age-keygen", "-o", cluster.key], check=True, capture_output=True)
    (cluster.store / "deployment.json").unlink()
    cluster.ops.run("store", "create")
    a, b = cluster.box("a").start(), cluster.box("b").start()
    a.create()
    a.write(1)
    cluster.move(b)
    assert b.entries() == [1]
