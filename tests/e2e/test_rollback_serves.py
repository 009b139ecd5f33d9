"""Whatever the app does on the target, a rollback ends with it serving, or is stuck at once and pages."""
import contextlib
import os
import random
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import ledger
from harness import HOST, editing, snapshot, until
from live import Live

NAMELESS = 54321
MIGRATE = "sqlite3 app.db 'ALTER TABLE ledger ADD COLUMN note; PRAGMA user_version = 2'"
REFUSE_MIGRATED = '[ "$(sqlite3 app.db "PRAGMA user_version")" = 0 ] || exit 1'
UNPARSABLE = "INSERT INTO sqlite_master VALUES('table', 'x', 'x', 0, 'CREATE TABLE x(a) FROM THE FUTURE')"
COMMAND = f"rehome move resolve {HOST} --serve-sealed --yes"


def run_first(box, script):
    """The box's app runs `script` in its directory before it opens its database or listens."""
    command = box.config["apps"]["ledger"]["command"]
    box.configure(app={"command": ["/bin/sh", "-c", f'{script}\nexec "$@"', "sh", *command[-3:]]})


def with_disks(cluster, size, folder=lambda box: box.data):
    return Live(cluster, lambda box: cluster.mount(folder(box), size), moves={"reserve": "1MiB"})


def fill(folder):
    with contextlib.suppress(OSError), open(folder / "filler", "wb", buffering=0) as file:
        while True:
            file.write(b"x" * 4096)


def identities(top, leave_out=()):
    """What changes if an entry is written, replaced, or given other metadata."""
    return {
        str(path.relative_to(top)): ((found := path.lstat()).st_ino, found.st_ctime_ns)
        for path in top.rglob("*") if not path.name.startswith(("app.db", *leave_out))
    }


def metadata(top):
    return {
        str(path.relative_to(top)):
        (path.lstat().st_mode,
         {name: os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False)})
        for path in [top, *top.rglob("*")] if not path.name.startswith("app.db")
    }


def files(top):
    return {name: content for name, content in snapshot(top).items() if not name.startswith("app.db")}


def roll_back(live):
    last = live.run(status=4)["last"]
    assert last["outcome"] == "rolled_back"
    return last


def assert_stuck_with_the_choice(live, words):
    reason = live.await_stuck()
    assert words in reason and COMMAND in reason
    assert COMMAND in until(lambda: live.pages("stuck"))[0]["body"]
    refusal = live.cluster.verb("resolve", "--serve-sealed", status=3)
    assert refusal["code"] == "confirmation_needed" and "only in parked data" in refusal["error"]


def assert_prune_keeps_the_targets_copy(live):
    assert live.b.parked("data/app.db") and not live.b.parked("parked.json")


def test_a_pid_file_comes_home_to_a_disk_that_is_over_half_full(cluster):
    live = with_disks(cluster, "96m")
    (live.a.dir() / "big").write_bytes(os.urandom(28 << 20))
    live.sql(live.a, "CREATE TABLE ballast AS SELECT randomblob(14000000)")
    run_first(live.b, "echo 42 > app.pid; exit 1")
    before = identities(live.a.dir())
    assert roll_back(live)["warning"] == ""
    live.assert_only(live.a, [1])
    assert (live.a.dir() / "app.pid").read_text() == "42\n"
    assert identities(live.a.dir(), ["app.pid"]) == before
    assert sum(path.stat().st_size for path in live.a.parked("*/*")) < 10_000


def test_what_is_excluded_stays_where_it_is(live):
    (live.a.dir() / "local.conf").write_text("mine")
    for box in (live.a, live.b):
        box.configure(app={"exclude": ["local.conf"]})
        run_first(box, "echo started >> app.log; test -e local.conf || exit 1")
    assert roll_back(live)["warning"] == ""
    live.assert_only(live.a, [1])
    assert (live.a.dir() / "local.conf").read_text() == "mine"
    assert (live.a.dir() / "app.log").read_text() == "started\n" * 2


@pytest.mark.skipif(os.geteuid() != 0, reason="giving files away takes root")
def test_what_is_excluded_stays_in_a_directory_that_the_target_removed(live):
    top = live.a.dir()
    for path in ("k[e]*p/deep/local.conf", "k[e]*p/deep/moved", "k[e]*p/other/moved", "gone/moved"):
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(path)
    for box in (live.a, live.b):
        box.configure(app={"exclude": ["local.conf"]})
    before = identities(top)["k[e]*p/deep/local.conf"]
    run_first(live.b, "rm -r k*p gone; exit 1")
    assert roll_back(live)["warning"] == ""
    live.assert_only(live.a, [1])
    assert list(files(top)) == ["files", "k[e]*p", "k[e]*p/deep", "k[e]*p/deep/local.conf"]
    assert identities(top)["k[e]*p/deep/local.conf"] == before
    assert len(live.a.parked("data/*/*/moved")) == 2 and live.a.parked("data/gone/moved")


def test_a_tree_keeps_an_owner_that_has_no_name_and_new_files_get_it(live):
    for box in (live.a, live.b):
        box.configure(app={"user": None})
    (live.a.dir() / "changed").write_text("old")
    for path in [live.a.dir(), *live.a.dir().rglob("*")]:
        os.chown(path, NAMELESS, NAMELESS)
    live.to_probing()
    live.b.write(50)
    (live.b.dir() / "changed").write_text("new")
    (live.b.dir() / "new/folder").mkdir(parents=True)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 50])
    paths = [live.a.dir(), *live.a.dir().rglob("*")]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {(NAMELESS, NAMELESS)}


@pytest.mark.parametrize("on_target, on_source, words", [
    (MIGRATE, REFUSE_MIGRATED, "the schema of app.db changed"),
    (f'sqlite3 app.db "PRAGMA writable_schema = ON; {UNPARSABLE}"', "", "the schema of app.db changed"),
    ("rm app.db*", "", "has vanished"),
    ("echo 2 > format", "grep -q 1 format || exit 1", "does not run on the returned data"),
    ("echo 2 > format; sqlite3 app.db 'INSERT INTO ledger VALUES(7)'",
     "grep -q 1 format || { echo no > refused; sqlite3 app.db 'CREATE TABLE IF NOT EXISTS t(x)'; exit 1; }",
     "does not run on the returned data"),
    ("echo 2 > format", "grep -q 1 format || { trap '' TERM; sleep 600 & exit 1; }",
     "does not run on the returned data"),
], ids=["migrated", "unparsable", "deleted", "refused", "refused and written to", "refused, leaving a child"])
def test_unusable_changes_that_no_client_has_seen_are_parked_and_the_sealed_copy_serves(
        live, on_target, on_source, words):
    (live.a.dir() / "format").write_text("1\n")
    (live.a.dir() / "local.conf").write_text("mine")
    live.a.configure(app={"exclude": ["local.conf"], "stop_timeout": "300ms"})
    run_first(live.a, on_source)
    run_first(live.b, f"{on_target}; exit 1")
    before, schema = files(live.a.dir()), ledger.query(live.a.dir(), "SELECT * FROM sqlite_master")
    warning = roll_back(live)["warning"]
    assert "serves the sealed copy" in warning and words in warning
    live.assert_only(live.a, [1])
    assert files(live.a.dir()) == before
    assert ledger.query(live.a.dir(), "SELECT * FROM sqlite_master") == schema
    assert live.b.parked("data/format") and not live.b.parked("parked.json") and not live.pages("stuck")
    assert bool(live.a.parked("data/refused")) == ("refused" in on_source)


def test_an_app_that_listened_for_an_instant_may_have_been_reached(live):
    run_first(live.a, REFUSE_MIGRATED)
    listen = "import os, socket; socket.create_server(('127.0.0.1', int(os.environ['PORT']))).close()"
    run_first(live.b, f'{MIGRATE}; {sys.executable} -S -c "{listen}"; exit 1')
    live.start()
    assert_stuck_with_the_choice(live, "does not run on the returned data")
    live.resolve("serve-sealed")
    live.assert_only(live.a, [1])
    assert "an operator chose" in live.end()["warning"]
    assert_prune_keeps_the_targets_copy(live)


def test_an_app_with_a_health_command_may_have_been_reached_in_another_way(live):
    live.b.configure(app={"health": {"http": None, "command": ["false"]}})
    run_first(live.b, "rm app.db*; exit 1")
    live.start()
    assert_stuck_with_the_choice(live, "has vanished")


def test_an_app_that_is_mended_serves_the_returned_writes_while_its_move_is_stuck(live):
    broken = live.cluster.root / "broken"
    run_first(live.a, f"test -e {broken} && exit 1")
    live.to_probing()
    live.b.write(2)
    broken.touch()
    live.cluster.verb("abort")
    assert_stuck_with_the_choice(live, "does not run on the returned data")
    broken.unlink()
    until(live.a.serves)
    live.resolve("retry")
    live.assert_only(live.a, [1, 2])


def write_unparsable_schema(live):
    live.sql(live.b, "PRAGMA writable_schema = ON")
    live.sql(live.b, UNPARSABLE)


def delete_database(live):
    (live.b.dir() / "app.db").rename(live.b.dir() / "gone.bin")


@pytest.mark.parametrize("spoil, words", [(write_unparsable_schema, "integrity check"),
                                          (delete_database, "has vanished")])
def test_unusable_changes_that_a_client_may_have_seen_are_stuck_until_one_command(live, spoil, words):
    live.to_probing()
    assert live.resolve("serve-sealed", status=3)["code"] == "wrong_state"
    before = snapshot(live.a.dir())
    live.b.write(50)
    spoil(live)
    live.cluster.verb("abort")
    assert_stuck_with_the_choice(live, words)
    assert snapshot(live.a.dir()) == before and not live.a.serves()
    live.resolve("serve-sealed")
    live.assert_only(live.a, [1])
    assert live.b.parked("data/files/upload-50") and not live.b.parked("parked.json")


@pytest.mark.parametrize("folder", [lambda box: box.data, lambda box: box.dir()], ids=["data_dir", "volume"])
def test_an_app_that_fills_the_targets_disk_and_exits_serves_again(cluster, folder):
    live = with_disks(cluster, "48m", folder)
    run_first(live.b, "cat /dev/urandom > junk; exit 1")
    assert "no room" in roll_back(live)["warning"]
    until(live.a.serves)
    live.a.write(2)
    assert live.a.entries() == [1, 2] and not (live.a.dir() / "junk").exists() and live.b.parked("data/junk")


@pytest.mark.parametrize("full", ["a", "b", "ab"])
def test_writes_come_home_though_a_disk_is_full(cluster, full):
    live = with_disks(cluster, "64m")
    live.to_probing()
    live.b.write(50)
    for name in full:
        fill(getattr(live, name).data)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 50])
    live.a.write(51)


@pytest.mark.parametrize("way_out", ["retry", "serve-sealed"])
def test_changes_that_do_not_fit_are_stuck_at_once_and_leave_the_disk_free(cluster, way_out):
    live = with_disks(cluster, "64m")
    live.to_probing()
    live.b.write(2)
    (live.b.dir() / "large").write_bytes(os.urandom(30 << 20))
    (live.a.data / "filler").write_bytes(os.urandom(40 << 20))
    live.cluster.verb("abort")
    assert_stuck_with_the_choice(live, "has no room")
    assert not (live.a.dir() / "large").exists()
    (live.a.data / "filler").unlink()
    live.resolve(way_out)
    live.assert_only(live.a, [1, 2] if way_out == "retry" else [1])


def test_a_rollback_that_waits_pages(live):
    live.to_probing()
    live.b.stop()
    live.cluster.verb("abort")
    live.await_phase("source", "recovering")
    with editing(live.cluster.record_file()) as record:
        record["history"][-1]["at"] = "2020-01-01T00:00:00.000Z"
    assert "waits for box uk-1" in until(lambda: live.pages("rollback-waits"))[0]["body"]
    live.b.start()
    live.assert_only(live.a, [1])
    until(lambda: live.pages("rollback-waits", firing=False))


def scramble(top, dice):
    """Makes changes of every kind that a round can hold."""
    for _ in range(60):
        entries = [path for path in sorted(top.rglob("*")) if not path.name.startswith(("app.db", "files"))]
        plain = [path for path in entries
                 if path.is_file() and not path.is_symlink() and path.suffix != ".db"]
        folders = [top, *(path for path in entries if path.is_dir() and not path.is_symlink())]
        path, deed = dice.choice(folders) / dice.choice("abcdef"), dice.randrange(11)
        if deed < 6 and os.path.lexists(path):
            path.rename(top.parent / f"trash-{dice.random()}")
        if deed == 0:
            path.mkdir()
        elif deed in (1, 2):
            path.write_bytes(dice.randbytes(dice.choice([0, 10, 700_000])))
        elif deed == 3:
            path.symlink_to(dice.choice(["a", "nowhere"]))
        elif deed == 4 and plain and (original := dice.choice(plain)).exists():
            os.link(original, path)
        elif deed == 6 and plain:
            with open(dice.choice(plain), "r+b") as file:
                file.seek(dice.randrange(900_000))
                file.write(dice.choice([dice.randbytes(5000), bytes(600_000)]))
        elif deed == 7 and plain:
            os.truncate(dice.choice(plain), dice.randrange(900_000))
        elif deed == 8 and plain:
            dice.choice(plain + folders).chmod(dice.choice([0o700, 0o750, 0o2775]))
        elif deed == 9 and plain:
            with contextlib.suppress(OSError):
                os.setxattr(dice.choice(plain + folders), "user.note", dice.randbytes(8))
        elif deed == 10:
            with contextlib.closing(sqlite3.connect(path.with_suffix(".db"), isolation_level=None)) as db:
                db.execute("CREATE TABLE IF NOT EXISTS t(x)")
                db.execute("DELETE FROM t")
                db.execute("INSERT INTO t VALUES(?)", (dice.randbytes(dice.randrange(100_000)), ))
                db.execute("VACUUM")


@pytest.mark.parametrize("seed", range(int(os.environ.get("REHOME_SEEDS", 4))))
def test_any_changes_are_applied_exactly_and_undone_exactly(live, seed):
    dice, broken = random.Random(seed), live.cluster.root / "broken"
    scramble(live.a.dir(), dice)
    run_first(live.a, f"test -e {broken} && exit 1")
    live.to_probing()
    sealed = (files(live.a.dir()), metadata(live.a.dir()))
    live.b.write(2)
    scramble(live.b.dir(), dice)
    for path in live.b.home().glob("trash-*"):
        path.rename(live.b.root / path.name)
    if seed % 2:
        # The target then returns everything.
        (live.b.data / "cache").rename(live.b.root / "cache")
    returned = (files(live.b.dir()), metadata(live.b.dir()))
    broken.touch()
    live.cluster.verb("abort")
    if "has vanished" in live.await_stuck():
        live.resolve("accept-difference")
    assert "does not run on the returned data" in (reason := live.await_stuck()) and "give --retry" in reason
    assert (files(live.a.dir()), metadata(live.a.dir())) == returned
    live.resolve("serve-sealed")
    live.end()
    broken.unlink()
    until(live.a.serves)
    assert (files(live.a.dir()), metadata(live.a.dir())) == sealed
    assert live.a.entries() == [1]
    assert "receiving the sealed copy again" not in live.a.log(), "the undo log alone was to restore it"


def test_systemds_start_limit_does_not_keep_the_app_down(cluster):
    def as_service(box):
        systemctl = box.root / "systemctl"
        systemctl.write_text(f"""#!/bin/sh
            cd {box.root}
            case "$1 $2" in
              "reset-failed shop.service") rm -f start-limit-hit ;;
              "is-failed shop.socket") test -e socket-failed ;;
              "reset-failed shop.socket") ;;
              "start shop.socket") rm socket-failed ;;
              "start shop.service") test ! -e start-limit-hit && {manager(box)} start {HOST} {box.dir()} ;;
              *) exit 1 ;;
            esac""")
        systemctl.chmod(0o755)
        (box.root / "unit.env").write_text("")
        commands = {verb: [*manager(box).split(), verb, "{host}", "{dir}"] for verb in ("stop", "status")}
        commands.update(start=[str(systemctl), "start", "shop.service"], guarded=["true"])
        box.configure(plugins={"manager": {"library": "runtime-command", "config": commands}},
                      app={"runtime": "manager", "command": None})

    def manager(box):
        return f"{sys.executable} -S {Path(__file__).with_name('manager.py')} {box.root}"

    try:
        live = Live(cluster, as_service)
        live.to_probing()
        live.b.write(2)
        for state in ("start-limit-hit", "socket-failed"):
            (live.a.root / state).touch()
        cluster.verb("abort")
        live.assert_only(live.a, [1, 2])
        assert not (live.a.root / "socket-failed").exists()
    finally:
        for box in cluster.boxes[1:]:
            if box.agent:
                box.kill()
            subprocess.run([*manager(box).split(), "stop", HOST, box.dir()], check=True)
