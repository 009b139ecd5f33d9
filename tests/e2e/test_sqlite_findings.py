"""What SQLite's check finds is reported. Only new damage, or the operator's wish, holds anything up."""
import contextlib
import sqlite3

import pytest

from harness import HOST, snapshot
from standby import export, power_off, relocate, replicate

LEAK = ["CREATE TABLE lost(x)", "PRAGMA writable_schema = ON",
        "DELETE FROM sqlite_master WHERE name = 'lost'", "PRAGMA writable_schema = RESET"]
TABLE = ["CREATE TABLE t(v DEFAULT 1000)", "INSERT INTO t VALUES(zeroblob(20000))"]


def run(path, statements):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        for statement in statements:
            db.execute(statement)


def overwrite(path, offset, content):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


def as_sqlite_3_46(path, name, definition):
    """Leaves the file as that version would: with its syntax in the schema, and its number in the header."""
    run(path, ["PRAGMA writable_schema = ON",
               f"UPDATE sqlite_master SET sql = '{definition}' WHERE name = '{name}'"])
    overwrite(path, 96, (3_046_001).to_bytes(4, "big"))


def ordered_aggregate(path):
    run(path, [*TABLE, "CREATE VIEW w AS SELECT 1"])
    as_sqlite_3_46(path, "w", "CREATE VIEW w AS SELECT group_concat(v ORDER BY v) FROM t")


def digit_separator(path):
    run(path, TABLE)
    as_sqlite_3_46(path, "t", "CREATE TABLE t(v DEFAULT 1_000)")


def leaked_page(path):
    run(path, TABLE + LEAK)


def overwritten_page(path):
    run(path, TABLE)
    overwrite(path, 4096, b"\xff" * 4096)


FINDINGS = {ordered_aggregate: "the newer SQLite 3.46.1", digit_separator: "the newer SQLite 3.46.1",
            leaked_page: "never used", overwritten_page: "integrity check reports"}
needs_older_sqlite = pytest.mark.skipif(sqlite3.sqlite_version_info >= (3, 44), reason="it knows that syntax")


def with_every_finding(box):
    for make in FINDINGS:
        make(box.dir() / "files" / f"{make.__name__}.db")
    return snapshot(box.dir() / "files")


def assert_reported(report):
    clauses = dict(each.split(": ", 1) for each in report.split("; "))
    assert len(clauses) == len(report.split("; ")) == len(FINDINGS)
    for make, words in FINDINGS.items():
        assert words in clauses[f"files/{make.__name__}.db"]


@needs_older_sqlite
def test_a_live_move_carries_each_database_as_it_is_and_reports_before_the_cut_and_afterwards(live):
    before = with_every_finding(live.a)
    live.to_preparing()
    assert_reported(live.cluster.item("db")["detail"])
    live.unblock()
    last = live.end()
    assert last["outcome"] == "done" and snapshot(live.b.dir() / "files") == before
    assert_reported(last["warning"])
    assert "never used" in live.cluster.ops.run("move", "status", HOST).stdout


@needs_older_sqlite
def test_an_offline_move_does_the_same(cluster, a, b):
    before = with_every_finding(a)
    cluster.advance(b, "landed")
    assert_reported(cluster.item("db")["detail"])
    assert_reported(cluster.verb("follow")["last"]["warning"])
    assert snapshot(b.dir() / "files") == before


@needs_older_sqlite
def test_a_standby_copy_with_findings_is_exported_and_relocated(cluster, a, b):
    before = with_every_finding(a)
    replicate(a)
    power_off(a)
    warnings = export(cluster, "out")["warnings"]
    assert_reported("; ".join(f"{each['path']}: {each['reason']}" for each in warnings))
    relocated, findings = relocate(cluster)["last"]["warning"].split("; ", 1)
    assert_reported(findings)
    assert "relocated" in relocated
    assert snapshot(b.dir() / "files") == snapshot(cluster.root / "out" / "files") == before


def test_block_on_damage_refuses_damage_before_the_stop_but_not_a_newer_schema(live):
    live.b.configure(app={"block_on_damage": True})
    digit_separator(live.a.dir() / "newer.db")
    leaked_page(live.a.dir() / "leaky.db")
    last = live.run(status=4)["last"]
    assert last["pause_ms"] is None and "leaky.db" in last["reason"] and "block_on_damage" in last["reason"]
    run(live.a.dir() / "leaky.db", ["VACUUM"])
    assert live.run()["last"]["outcome"] == "done"


def test_a_finding_that_predates_the_move_never_blocks_its_rollback(live):
    live.a.configure(app={"block_on_damage": True})
    # The app leaves these commits in its WAL, so the sealed database's own file does not show the leak.
    for statement in LEAK:
        live.sql(live.a, statement)
    live.to_probing()
    live.b.write(50)
    live.cluster.verb("abort")
    last = live.end()
    assert last["outcome"] == "rolled_back" and "never used" in last["warning"]
    live.assert_only(live.a, [1, 50])


@pytest.mark.parametrize("make", [digit_separator, overwritten_page])
def test_a_changed_database_with_an_old_finding_comes_back(live, make):
    make(live.a.dir() / "other.db")
    live.to_probing()
    overwrite(live.b.dir() / "other.db", 3 * 4096 + 100, b"changed")
    returned = (live.b.dir() / "other.db").read_bytes()
    live.cluster.verb("abort")
    live.assert_only(live.a, [1])
    assert (live.a.dir() / "other.db").read_bytes() == returned


def test_a_schema_that_a_newer_sqlite_wrote_on_the_target_comes_back(live):
    run(live.a.dir() / "other.db", TABLE)
    live.to_probing()
    as_sqlite_3_46(live.b.dir() / "other.db", "t", "CREATE TABLE t(v DEFAULT 1_000)")
    live.b.write(50)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 50])


def test_a_migration_of_a_schema_that_was_already_too_new_is_noticed_in_a_rollback(live):
    digit_separator(live.a.dir() / "other.db")
    live.to_probing()
    as_sqlite_3_46(live.b.dir() / "other.db", "t", "CREATE TABLE t(v DEFAULT 1_000, w)")
    live.cluster.verb("abort")
    assert "the schema of other.db changed" in live.end()["warning"]


def test_new_damage_does_not_replace_the_sealed_copy_though_that_has_another_finding(live):
    leaked_page(live.a.dir() / "other.db")
    live.to_probing()
    before = snapshot(live.a.dir())
    live.b.write(50)
    overwrite(live.b.dir() / "other.db", 4096, b"\xff" * 4096)
    live.cluster.verb("abort")
    assert "other.db has a finding that the sealed copy does not have" in live.await_stuck()
    assert snapshot(live.a.dir()) == before
    live.resolve("serve-sealed")
    live.assert_only(live.a, [1])


@pytest.mark.parametrize("is_old", [True, False], ids=["old", "new"])
def test_a_row_that_breaks_a_constraint_comes_back_though_its_table_was_renamed(live, is_old):
    def break_constraint(box):
        run(box.dir() / "other.db", [
            "INSERT INTO t VALUES(NULL)", "PRAGMA writable_schema=ON",
            "UPDATE sqlite_schema SET sql='CREATE TABLE t(v NOT NULL)'"
        ])

    run(live.a.dir() / "other.db", ["CREATE TABLE t(v)"])
    if is_old:
        break_constraint(live.a)
    live.to_probing()
    if not is_old:
        break_constraint(live.b)
    run(live.b.dir() / "other.db", ["ALTER TABLE t RENAME TO orders"])
    live.b.write(50)
    live.cluster.verb("abort")
    assert "NULL value in orders.v" in live.end()["warning"]
    live.assert_only(live.a, [1, 50])
