"""What keeps a live move's pause short, by counts and not by times; and the limit on bandwidth."""
import contextlib
import json
import os
import re
import sqlite3
import subprocess
import threading
import time

from harness import HOST, PATIENCE, matching, until
from s3_cluster import S3Live

# The round trips of a pause, each with the requests that share it. The target's read of the record is missing
# here, because it is the last of its polls.
ROUND_TRIPS = [
    {"PUT leases", "PUT db", "PUT files", "PUT carry", "GET settings"}, {"PUT seal"}, {"PUT records"},
    {"GET seal", "GET leases", "GET settings", "GET acks"}, {"GET db", "GET files", "GET carry"},
    {"PUT records"}, {"PUT leases"},
]


def run_sql(database, statement):
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        db.execute(statement)


def kind_of(method, path):
    """Such as "PUT seal"; or nothing for a listing, a poll, a report or a heartbeat."""
    found = re.search(r"/rehome/(?:(leases|settings|acks|records)/|.*/(db|files|carry|seal)[-.])", path)
    kind = found and f"{method} {found[1] or found[2]}"
    return None if kind == "GET records" else kind


class Lockstep:
    """Holds each request until all that should share its round trip have come."""
    def __init__(self):
        self.trips, self.changed = [set()], threading.Condition()

    def __call__(self, method, path, headers):
        kind = kind_of(method, path)
        with self.changed:
            trip = len(self.trips) - 1
            # A server that ignores If-Match on a missing key is asked first, if the last look is long ago.
            is_look = method == "GET" and "if-none-match" in headers
            if not kind or is_look or trip == len(ROUND_TRIPS):
                return
            self.trips[trip].add(kind)
            if not self.trips[trip] < ROUND_TRIPS[trip]:
                self.trips.append(set())
                self.changed.notify_all()
            self.changed.wait_for(lambda: len(self.trips) > trip + 1, PATIENCE)


def test_the_requests_of_a_pause_share_eight_round_trips(s3, minio):
    live = S3Live(s3(minio, proxy={}))
    live.a.run("setting", "set", HOST, "COLOUR=green")
    live.to_stopping()
    until(lambda: live.cluster.document(
        f"moves/{HOST}/{live.id}/target.{live.b.name}.json")["state"] == "stopping")
    run_sql(live.a.dir() / "app.db", "INSERT INTO ledger VALUES(2)")
    (live.a.dir() / "files/late").write_text("late")
    live.cluster.proxy.gate = lockstep = Lockstep()
    live.unblock()
    live.assert_only(live.b, [1, 2])
    assert lockstep.trips[:-1] == ROUND_TRIPS


def test_a_database_made_after_the_last_round_ahead_is_sealed_as_a_database(live):
    live.to_stopping()
    run_sql(live.a.dir() / "files/late.db", "CREATE TABLE late(n)")
    live.b.stop()
    live.unblock()
    live.await_state("landing")
    envelope = subprocess.check_output(["age", "-d", "-i", live.cluster.key, live.cluster.seal_file()])
    databases = json.loads(envelope.split(b"\n", 1)[1])["rounds"][-1]["databases"]
    assert [each["path"] for each in databases] == ["app.db", "files/late.db"]
    live.b.start()
    live.assert_only(live.b, [1])
    assert (live.b.dir() / "files/late.db").exists()


def test_a_database_removed_after_the_last_round_ahead_stays_removed(live):
    run_sql(live.a.dir() / "files/gone.db", "CREATE TABLE gone(n)")
    live.to_stopping()
    (live.a.dir() / "files/gone.db").unlink()
    live.unblock()
    live.assert_only(live.b, [1])
    assert not (live.b.dir() / "files/gone.db").exists()


def test_a_file_written_during_a_slow_last_upload_moves_too(s3, minio):
    live = S3Live(s3(minio, proxy={}))
    live.to_stopping()
    (live.a.dir() / "files/early").write_text("early")
    late = live.a.dir() / "files/late"

    def write_behind_the_walk(method, path, headers):
        if kind_of(method, path) == "PUT files" and not late.exists():
            late.write_text("late")
            time.sleep(3)

    live.cluster.proxy.gate = write_behind_the_walk
    live.unblock()
    live.assert_only(live.b, [1])
    assert (live.b.dir() / "files/late").read_text() == "late"


def test_no_last_round_is_tried_again_while_a_stray_has_the_data_open(live):
    live.to_sealing()
    script = "exec 3>files/report; echo first >&3; read go; echo second >&3"
    stray = live.cluster.own(subprocess.Popen(["sh", "-c", script], cwd=live.a.dir(), stdin=subprocess.PIPE))
    until((live.a.dir() / "files/report").exists)
    live.unblock()
    until(lambda: "has the instance's data open" in live.cluster.view()["waiting"])
    live.cluster.await_passes(live.a, "sealer")
    sent = set(live.cluster.staged("files-*"))
    live.cluster.await_passes(live.a, "sealer")
    assert set(live.cluster.staged("files-*")) == sent
    stray.communicate(b"\n")
    live.assert_only(live.b, [1])
    assert (live.b.dir() / "files/report").read_text() == "first\nsecond\n"


def test_a_move_goes_through_with_no_reading_ahead(live):
    for box in (live.a, live.b):
        box.rewire(hooks={"read_ahead": "off"})
    assert live.run()["last"]["outcome"] == "done"
    live.assert_only(live.b, [1])


def test_the_bandwidth_limit_holds_rounds_back_until_a_reload_lifts_it(live):
    (live.a.dir() / "ballast").write_bytes(os.urandom(1 << 20))
    live.a.rewire(moves={"bandwidth": 1})
    live.start()
    until(lambda: live.cluster.staged("db-*"))
    live.cluster.await_passes(live.b, "target")
    assert live.cluster.state() == "preparing" and not live.cluster.staged("files-*")
    live.b.rewire(moves={"bandwidth": 1})
    live.a.rewire(moves={"bandwidth": 0})
    until(lambda: len(matching(live.cluster.store, "lanes/*/*/*/carry*")) >= 2)
    assert live.cluster.state() == "preparing" and not matching(live.b.data, "staging/*/databases/*.db")
    live.b.rewire(moves={"bandwidth": 0})
    live.assert_only(live.b, [1])


def test_the_bandwidth_limit_spares_a_stopped_app(cluster, a, b):
    for box in (a, b):
        box.rewire(moves={"bandwidth": 1})
    assert cluster.move(b)["last"]["outcome"] == "done" and b.entries() == [1]


def test_a_round_that_the_limit_holds_back_is_let_go_when_the_app_is_stopped(cluster, a, b):
    b.rewire(moves={"bandwidth": 1})
    follower = cluster.ops.spawn("move", "stage", HOST, "--to", b.name)
    until(lambda: matching(b.data, "staging/*/databases"))
    follower.terminate()
    follower.communicate()
    assert cluster.move(b)["last"]["outcome"] == "done" and b.entries() == [1]
