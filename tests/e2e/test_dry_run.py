"""A dry run has both boxes check, and a move runs the same checks before it stops the app."""
import os
import shutil
import signal
import socket
import sqlite3
import sys

import pytest

from harness import HOST, editing, matching, snapshot, until
from test_services import MANAGER, in_charge, services  # noqa: F401

MODES = pytest.mark.parametrize("mode", [(), ("--offline", )], ids=["live", "offline"])


def plan(cluster, *options, status=0):
    """From the operator's machine, which cannot look at either box."""
    return cluster.verb("run", "--to", "uk-1", "--dry-run", *options, status=status)


def only_blocker(cluster, *options):
    (blocker, ) = plan(cluster, *options, status=3)["blockers"]
    return blocker["error"]


def assert_refused_unstopped(cluster, source, mode, reason):
    """The dry run gives the reason, and so does the move, which leaves the app's process as it was."""
    def shown():
        view = cluster.view()
        return view["waiting"] + view["reason"] + (view["last"] or {}).get("reason", "")

    pid = source.json("instance", "show", HOST)["pid"]
    assert reason in only_blocker(cluster, *mode)
    cluster.verb("start", "--to", "uk-1", *mode)
    until(lambda: reason in shown(), reason)
    cluster.verb("abort", status=None)
    cluster.verb("finish", "--wait", status=None)
    until(lambda: cluster.state() == "none")
    assert source.json("instance", "show", HOST)["pid"] == pid and source.serves()


def test_a_dry_run_has_the_size_of_this_moment_and_leaves_nothing_behind(cluster, a, b):
    (a.dir() / "bulk").write_bytes(b"x" * 3_000_000)
    before = snapshot(b.data), cluster.record()
    assert 3_000_000 < plan(cluster)["bytes"] < 4_000_000
    assert (snapshot(b.data), cluster.record()) == before
    assert matching(cluster.store, "checks/*/*") == []


@MODES
def test_a_file_that_the_agent_cannot_read_is_found(cluster, mode):
    a, b = cluster.box("ie-1", region="ie"), cluster.box("uk-1", region="uk")
    cluster.drop_root()
    a.start(), b.start()
    a.create()
    (a.dir() / "roots").touch(0o600)
    assert_refused_unstopped(cluster, a, mode, "roots")
    refused = a.run("move", "run", HOST, "--to", b.name, "--dry-run", status=3)
    assert "cannot move" in refused.stdout


@MODES
@pytest.mark.parametrize("change, reason", [
    ({"app": {"env": {"COLOUR": "red"}}}, "these variables differ from the source's: COLOUR"),
    ({"app": {"version": ["echo", "2.0"]}}, "would run '2.0'"),
    ({"items": {"cert": {"seal": {"exec": ["true"]}, "land": {"exec": ["true"]}}}},
     "box ie-1 does not declare this item, cert"),
], ids=["variable", "build", "item"])
def test_a_config_that_differs_on_the_target_is_found(cluster, a, b, mode, change, reason):
    b.rewire(**change)
    assert_refused_unstopped(cluster, a, mode, reason)


@MODES
def test_a_port_that_is_taken_on_the_target_is_found(cluster, a, b, mode):
    with socket.create_server(("127.0.0.1", b.port)):
        assert_refused_unstopped(cluster, a, mode, f"another process has the app's port, {b.port}")


@MODES
def test_a_stray_process_is_found(cluster, a, b, mode):
    stray = sqlite3.connect(a.dir() / "app.db")
    stray.execute("SELECT * FROM ledger").fetchall()
    assert_refused_unstopped(cluster, a, mode, "has the instance's data open")
    stray.close()


@MODES
def test_a_setting_that_names_the_sources_directory_is_found(cluster, a, b, mode):
    a.run("setting", "set", HOST, f"DB={a.dir()}/app.db")
    until(lambda: "DB=" in (a.home() / "settings.env").read_text())
    assert_refused_unstopped(cluster, a, mode, "the variable DB names the source's directory")


def test_a_variable_that_the_instance_sets_itself_may_differ_in_the_configs(cluster, a, b):
    a.run("setting", "set", HOST, "COLOUR=green")
    until(lambda: "COLOUR=" in (a.home() / "settings.env").read_text())
    b.rewire(app={"env": {"COLOUR": "red"}})
    assert plan(cluster)["ok"] and cluster.move(b)["last"]["outcome"] == "done"


def test_an_allowed_upgrade_is_a_note_in_the_plan(cluster, a, b):
    a.rewire(app={"version": ["echo", "1.0"]})
    b.rewire(app={"version": ["echo", "2.0"]})
    shown = cluster.ops.run("move", "run", HOST, "--to", b.name, "--dry-run", "--allow-upgrade").stdout
    assert "note: box uk-1: the source runs '1.0', and box uk-1 would run '2.0'" in shown


def test_the_blockers_of_both_boxes_are_listed_together(cluster, a, b):
    a.rewire(app={"max_entries": 1})
    with socket.create_server(("127.0.0.1", b.port)):
        blockers = plan(cluster, status=3)["blockers"]
    assert [(each["code"], each["error"].split(":")[0]) for each in blockers] == [
        ("not_movable", "box ie-1"), ("items_not_ok", "box uk-1")]


def with_systemctl(service, properties):
    """Has the service started through a `systemctl` whose `show` prints what the returned file holds."""
    root = service.box.root
    (root / "properties").write_text(properties)
    (root / "systemctl").write_text(f"""#!/bin/sh
        [ "$1" != show ] || exec cat {root}/properties
        exec {sys.executable} -S {MANAGER} {root} "$1" {HOST} {service.dir}\n""")
    (root / "systemctl").chmod(0o755)
    service.use(start=[str(root / "systemctl"), "start", "shop.service"])
    return root / "properties"


@MODES
@pytest.mark.parametrize("properties, reason", [
    ("LoadState=not-found", "systemd has no unit shop.service"),
    ("LoadState=loaded\nUser=no-such-shop", "shop.service has User=no-such-shop, and there is no such user"),
], ids=["unit", "user"])
def test_a_unit_that_the_target_could_not_start_is_found(cluster, services, mode, properties,  # noqa: F811
                                                         reason):
    shown = with_systemctl(services[1], f"Id=shop.service\n{properties}\n")
    old, new = in_charge(cluster, services)
    assert_refused_unstopped(cluster, old.box, mode, reason)
    shown.write_text("Id=shop.service\nLoadState=loaded\nUser=no-such-shop\nDynamicUser=yes\n")
    until(lambda: plan(cluster, *mode, status=None)["ok"])
    assert cluster.verb("run", "--to", "uk-1", *mode)["last"]["outcome"] == "done"


def test_any_other_manager_is_asked_through_the_startable_command(cluster, services):  # noqa: F811
    for each in services:
        each.use(startable=["test", "-e", str(each.box.root / "image")])
    _, new = in_charge(cluster, services)
    assert "the runtime's `startable` command exits with status 1" in only_blocker(cluster)
    (new.box.root / "image").touch()
    (note, ) = plan(cluster)["notes"]
    assert note.startswith("box ie-1: if the move goes back, the app will not start here")


def test_a_program_that_has_gone_since_the_targets_last_heartbeat_is_missed(cluster, a, b):
    program = shutil.copy("/bin/true", cluster.root / "program")
    b.configure(app={"command": [str(program)]}, moves={"heartbeat": "3m"})
    assert plan(cluster)["ok"]
    program.unlink()
    assert "is not installed there" in only_blocker(cluster)


@pytest.mark.parametrize("side", [0, 1], ids=["source", "target"])
@pytest.mark.thorough
def test_a_box_that_does_not_answer_blocks_the_dry_run(cluster, a, b, side):
    box = (a, b)[side]
    box.agent.send_signal(signal.SIGSTOP)
    assert f"box {box.name} did not answer" in only_blocker(cluster)


def test_an_offline_move_stops_nothing_until_its_target_has_answered(cluster, a, b):
    b.kill()
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: "box uk-1 has yet to run its checks" in cluster.view()["waiting"])
    assert a.serves()
    b.start()
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_an_agent_that_is_too_old_to_answer_is_named(cluster, a, b):
    b.kill()
    with editing(cluster.store / "fleet/uk-1.json") as entry:
        del entry["answers_dry_runs"]
    assert "the agent of box uk-1 is too old to answer a dry run" in only_blocker(cluster)


@pytest.mark.skipif(os.geteuid() != 0, reason="running an app as another user takes root")
def test_what_would_keep_the_apps_user_from_starting_it_on_the_target_is_found(cluster, a, b):
    private = cluster.root / "private"
    private.mkdir(0o700)
    scripts = {"roots": ("/bin/sh", 0o700), "private/run": ("/bin/sh", 0o755), "odd": ("/no/shell", 0o755),
               "env": ("/usr/bin/env no-shell", 0o755)}
    for name, (interpreter, mode) in scripts.items():
        (cluster.root / name).write_text(f"#!{interpreter}\n")
        (cluster.root / name).chmod(mode)
    usual = b.config
    for change, reason in [
        ({"command": [f"{cluster.root}/roots"]}, f"check the mode of {cluster.root}/roots"),
        ({"command": [f"{private}/run"]}, f"check the mode of {private}"),
        ({"command": [f"{cluster.root}/odd"]}, "interpreter /no/shell is not installed"),
        ({"command": [f"{cluster.root}/env"]}, "interpreter no-shell is not on the agent's PATH"),
        ({"health": {"http": None, "command": ["/no/check"]}}, "health command /no/check is not installed"),
        ({"dir": f"{private}/shop"}, f"the user 472 cannot enter {private}/shop"),
    ]:
        b.config = usual
        b.configure(app={"user": "472", **change})
        assert reason in only_blocker(cluster)
    assert_refused_unstopped(cluster, a, (), reason)
