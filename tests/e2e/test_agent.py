"""An agent looking after its instances, with no move in flight."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import HOST, PATIENCE, editing, read_json, replace, until


def pid(box, host=HOST):
    return box.json("instance", "show", host)["pid"]


def recorded_pid(box):
    return read_json(box.data / "run" / HOST / "process.json")["main"]["pid"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_an_app_outlives_its_agent_and_is_taken_over(cluster, a, end):
    first = pid(a)
    getattr(a, end)()
    a.write(2)
    a.start()
    until(lambda: cluster.view()["serving"] == "running")
    assert pid(a) == first
    assert a.json("instance", "stop", HOST)["running"] is False and not a.serves()


def test_an_app_that_exits_is_started_again(a):
    first = pid(a)
    os.kill(first, signal.SIGKILL)
    until(lambda: pid(a) not in (None, first) and a.serves())
    assert a.entries() == [1]


def test_an_app_that_cannot_start_says_so(cluster):
    a = cluster.box("a", app={"command": ["/bin/sh", "-c", "echo no luck; exit 3"]}).start()
    a.create("--stopped")
    assert "app.log" in a.run("instance", "start", HOST, status=1).stderr
    assert "no luck" in open(a.json("instance", "show", HOST)["log"]).read()


def test_a_store_outage_stops_nothing_and_a_checked_app_is_restarted_in_it(cluster, a):
    first = pid(a)
    cluster.store.rename(cluster.root / "unmounted")
    a.kill()
    a.start()
    assert a.json("move", "status", HOST, status=1)["code"] == "store_unavailable"
    until(lambda: "cannot be listed" in a.log())
    assert a.serves() and recorded_pid(a) == first
    os.kill(first, signal.SIGKILL)
    until(lambda: recorded_pid(a) != first and a.serves())
    assert not cluster.store.exists()

    with a.away(), editing(a.home() / "marker.json") as marker:
        marker.update(checked_in_boot="an earlier boot", had_standby=True)
        os.kill(recorded_pid(a), signal.SIGKILL)
        until(lambda: not a.serves())
        warnings = a.log().count(f"warning: {HOST}:")
    until(lambda: a.log().count(f"warning: {HOST}:") > warnings)
    assert not a.serves()
    (cluster.root / "unmounted").rename(cluster.store)
    until(a.serves)


def test_a_lost_or_broken_record_stops_nothing_and_blocks_no_other_instance(cluster, a):
    a.configure(app={"port": "31100-31199"})
    replace(cluster.record_file(), "{")
    a.create("--stopped", host="other.example.com")
    listed = a.run("--json", "instance", "list", status=1)
    assert "other.example.com" in listed.stdout and f"records/{HOST}.json" in listed.stderr
    assert f"unreadable: {HOST}" in a.run("move", "list", status=1).stderr
    assert f"records/{HOST}.json" in a.run("build", "list", status=1).stderr
    a.run("instance", "delete", "other.example.com")
    assert cluster.record_file().read_text() == "{"
    with a.away():
        cluster.record_file().unlink()
    until(lambda: "no record" in a.log())
    assert a.serves()


@pytest.mark.parametrize("spoil, reason", [({"generation": 7}, "generation 7"),
                                           ({"incarnation": "in_old"}, "earlier instance")])
def test_the_start_check_refuses_a_marker_that_does_not_match_and_pages_once(cluster, a, spoil, reason):
    a.recording("page").run("instance", "stop", HOST)
    marker = (a.home() / "marker.json").read_text()
    with editing(a.home() / "marker.json") as fields:
        fields.update(spoil)
    for _ in range(2):
        assert reason in a.run("instance", "start", HOST, status=1).stderr
    assert [page["rule"] for page in until(lambda: a.heard("page"))] == ["start-check"] and not a.serves()
    replace(a.home() / "marker.json", marker)
    until(a.serves)


def test_an_old_source_that_returns_with_extra_writes_does_not_serve_and_keeps_its_copy(cluster, a, b):
    a.run("instance", "stop", HOST)
    with a.away():
        shutil.copytree(a.data, a.root / "backup")
    cluster.move(b)
    b.run("instance", "start", HOST)
    with a.away():
        shutil.rmtree(a.data)
        (a.root / "backup").rename(a.data)
        (a.dir() / "extra").write_text("written meanwhile")
    until(lambda: a.parked("data/extra"))
    assert not a.serves() and b.serves()


def test_delete_parks_and_a_reused_name_is_another_instance(cluster, a):
    a.run("setting", "set", HOST, "OLD=1")
    a.run("timer", "add", HOST, "old", "--every", "1h", "--post", "/timer/old")
    first, key = cluster.record()["incarnation"], a.environment()["REHOME_INSTANCE_KEY"]
    assert a.refusal("instance", "create", HOST.upper() + ".", "--app", "ledger")["code"] == "already_exists"
    a.run("instance", "delete", HOST)
    assert not a.serves() and len(a.parked("data/app.db")) == 1
    assert a.json("instance", "list") == [] and a.refusal("instance", "show", HOST)["code"] == "no_instance"
    assert a.create()["incarnation"] != first
    assert a.entries() == [] and a.json("timer", "list", HOST) == []
    assert "OLD" not in a.environment() and a.environment()["REHOME_INSTANCE_KEY"] != key


def test_a_box_that_was_away_while_its_instance_was_replaced_stops_and_parks_the_old_one(cluster, a, b):
    with a.away():
        cluster.ops.run("instance", "delete", HOST)
        b.create("--stopped")
    until(lambda: a.parked("data/app.db"))
    assert not a.serves()


def test_a_create_that_is_killed_leaves_the_name_free_or_the_instance_whole(cluster):
    a = cluster.box("a").with_faults()
    site = cluster.root / "site"
    site.mkdir()
    (site / "page").write_text("content")
    for point, exists in [("core/archive.copy", False), ("core/runtime.fence", False),
                          ("core/store.put/records", True)]:
        replace(a.faults / "kill", f"{point} 1")
        (a.faults / "points").write_text("")
        a.run("instance", "create", HOST, "--app", "ledger", "--from", site, status=-signal.SIGKILL)
        assert cluster.record_file().exists() == exists
        if not exists:
            a.start()
            until(lambda: a.registry("SELECT * FROM instances") == [])
            a.stop()
    a.start()
    until(a.serves)
    assert (a.dir() / "page").read_text() == "content"


def test_instances_of_one_app_get_ports_of_its_range_until_it_is_full(cluster):
    a = cluster.box("a", app={"port": "31200-31201"})
    assert [a.create("--stopped", host=host)["port"] for host in ("one", "two")] == [31200, 31201]
    assert a.refusal("instance", "create", "three", "--app", "ledger")["code"] == "no_space"


def test_a_data_dir_has_one_agent_and_one_box_name(cluster, a):
    assert "another agent" in a.run("agent", status=1).stderr
    a.stop()
    a.configure(box="renamed")
    assert "belongs to box ie-1" in a.run("agent", status=1).stderr
    assert a.serves()


def test_a_box_name_belongs_to_one_disk_until_the_box_is_forgotten(cluster, b):
    twin = cluster.box("twin", box="uk-1")
    assert "rehome box forget uk-1" in twin.run("agent", status=1).stderr
    assert cluster.ops.refusal("box", "forget", "uk-1")["code"] == "box_in_use"
    assert cluster.ops.refusal("box", "forget", "nobody")["code"] == "not_found"
    (listed,) = cluster.ops.json("box", "list")
    assert (listed["box"], listed["region"], listed["fresh"],
            listed["roles"]) == ("uk-1", "uk", True, ["landing", "rollback", "sealer", "source", "watch"])
    b.stop()
    cluster.ops.run("box", "forget", "uk-1")
    assert cluster.ops.json("box", "list") == []
    twin.start()
    assert "belongs to disk" in b.run("agent", status=1).stderr


def test_a_dead_box_of_the_region_blocks_a_move_until_it_is_forgotten_but_not_in_mid_move(cluster, a, b):
    cluster.box("ie-2", region="ie").start().kill()
    with editing(cluster.store / "fleet" / "ie-2.json") as entry:
        entry["at"] = "2020-01-01T00:00:00Z"
    assert "rehome box forget ie-2" in cluster.move(b, status=3)["error"]
    cluster.ops.run("box", "forget", "ie-2")
    cluster.advance(b, "sealed")
    with a.away():
        assert cluster.ops.refusal("box", "forget", "ie-1")["code"] == "box_in_use"
    assert cluster.ops.refusal("instance", "delete", HOST)["code"] == "move_in_flight"


def test_a_target_says_by_itself_that_it_lacks_the_user_or_the_space(cluster, a, b):
    b.configure(app={"user": "nobody-here"})
    assert "nobody-here" in cluster.move(b, status=3)["error"]
    b.configure(app={"user": None}, moves={"reserve": "1000TiB"})
    assert cluster.move(b, status=3)["code"] == "no_space"
    b.configure(moves={"reserve": None}, data_store="off")
    assert cluster.move(b, status=3)["code"] == "no_data_store"


def test_no_move_starts_to_a_box_where_the_apps_own_runtime_has_not_started(cluster, a, b):
    b.configure(plugins={"manager": {"library": "runtime-command", "config": {}}}, app={"runtime": "manager"})
    assert "its runtime manager has not started" in cluster.move(b, status=3)["error"]


def test_an_apps_own_runtime_that_is_no_runtime_fails_the_check_and_takes_no_move(cluster, a, b):
    b.configure(app={"runtime": "settings"})
    problem = "its runtime settings does not provide runtime.start"
    assert problem in b.run("check", status=2).stdout
    assert problem in cluster.move(b, status=3)["error"]


def test_agents_are_woken_by_the_store_and_not_by_their_heartbeat(cluster):
    a, b = (cluster.box(name, moves={"heartbeat": "1h", "silent_after": "5h"}).start() for name in "ab")
    a.create()
    cluster.verb("stage", "--to", b.name)
    assert cluster.move(b)["last"]["outcome"] == "done"


def test_a_port_that_another_incoming_move_has_taken_refuses_the_start(cluster, a, b):
    other = cluster.box("us-1", region="us").start()
    other.create("--stopped", host="other")
    cluster.ops.configure(moves={"max_moves": 2})
    cluster.advance(b, "landed")
    second = ("move", "run", "other", "--to", b.name, "--offline")
    assert cluster.ops.refusal(*second)["code"] == "no_space"
    cluster.abort()
    until(lambda: cluster.ops.json(*second, "--dry-run", status=None)["ok"])


def test_move_run_says_so_when_the_app_does_not_come_up_on_the_target(cluster, a, b):
    b.configure(app={"command": ["/bin/false"]})
    view = cluster.move(b, status=4)
    assert (view["state"], view["serving"]) == ("open", "unhealthy") and b.entries() == [1]


def test_a_program_that_is_not_on_the_targets_path_refuses_the_start(cluster, a, b):
    b.configure(app={"command": ["no-such-program-anywhere"]})
    assert "no-such-program-anywhere" in cluster.move(b, status=3)["error"]
    assert not b.json("check", status=2)["ok"]


@pytest.mark.thorough
def test_a_copied_data_dir_starts_nothing_until_only_one_copy_is_left(cluster, a, b):
    a.run("instance", "stop", HOST)
    with a.away():
        subprocess.run(["cp", "-a", a.data, a.root / "copy"], check=True)
        a.configure(data_dir="copy")
    assert "has data both at" in a.run("instance", "start", HOST, status=1).stderr
    assert "has data both at" in cluster.move(b, status=4)["waiting"]
    cluster.abort()
    shutil.rmtree(a.data)
    (a.root / "data").symlink_to("copy")
    until(a.serves)
    assert a.entries() == [1]


def test_editing_an_apps_dir_moves_no_data_and_the_instance_still_moves(cluster, a, b):
    a.configure(app={"dir": "srv/{host}"})
    assert a.json("move", "run", HOST, "--to", b.name, "--offline", "--dry-run")["ok"]
    cluster.move(b)
    assert b.entries() == [1]


def test_instances_may_be_on_another_file_system_than_data_dir(cluster, a):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        b = cluster.box("b").start()
        (b.data / "instances").symlink_to(elsewhere)
        cluster.move(b)
        b.write(2)
        cluster.move(a)
        assert a.entries() == [1, 2] and list(Path(elsewhere).glob("*/.rehome/parked/*/*/data/app.db"))


def test_a_clone_of_a_running_box_is_refused_and_a_reboot_is_not(cluster, b):
    entry = cluster.store / "fleet" / "uk-1.json"
    b.kill()
    with editing(entry) as fields:
        fields["boot"] = "another boot"
    b.configure(moves={"heartbeat": "30s"})
    clone = b.spawn("agent")
    assert "listening for a clone" in clone.stderr.readline()
    with editing(entry) as fields:
        fields["nonce"] = "the original's next heartbeat"
    assert "another machine" in clone.communicate(timeout=PATIENCE)[1] and clone.returncode == 1
    b.configure(moves={"heartbeat": "100ms"})
    b.start()


@pytest.mark.skipif(os.geteuid() != 0, reason="only a root agent would run the app as root")
def test_an_app_runs_as_root_only_if_it_says_so(cluster):
    box = cluster.box("ie-1", app={"user": None})
    assert "user: root" in box.run("instance", "create", HOST, "--app", "ledger", status=2).stderr
    assert box.json("instance", "list") == []
    box.configure(app={"user": "root"})
    box.start().create()


@pytest.mark.parametrize("has_own_dir", [False, True])
def test_an_instance_that_is_made_from_parked_data_keeps_its_key(cluster, has_own_dir):
    app = {"dir": str(cluster.root / "srv" / "{host}")} if has_own_dir else {}
    box = cluster.box("ie-1", app=app).start()
    box.create()
    key = box.environment()["REHOME_INSTANCE_KEY"]
    box.run("instance", "delete", HOST)
    until(lambda: box.registry("SELECT * FROM instances") == [])
    [database] = cluster.root.rglob("app.db")
    box.create("--from", database.parent)
    assert box.environment()["REHOME_INSTANCE_KEY"] == key
