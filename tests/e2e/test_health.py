"""Health is checked for as long as an app runs, and a move commits only to a box where the app stays up."""
import os
import signal

import pytest

from harness import HOST, until
from outages import crash, main_process, store_unmounted
from paged import Pager, wired
from standby import replicate

QUICK = {"interval": "100ms", "grace": "500ms"}


@pytest.fixture
def pager(cluster):
    return Pager(cluster, "oncall")


def await_serving(cluster, serving):
    return until(lambda: (view := cluster.view())["serving"] == serving and view, serving)


def dying_soon(box):
    """The ledger, which is killed a second after each start for as long as the file is there."""
    switch = box.root / "dies"
    switch.touch()
    ledger = " ".join(box.config["apps"]["ledger"]["command"])
    script = f"{ledger} & test -e {switch} && sleep 1 && exit 7; wait"
    box.write_config(app={"command": ["/bin/sh", "-c", script]})
    return switch


def test_an_app_that_begins_to_fail_its_check_is_unhealthy_and_pages_until_it_recovers(cluster, a, pager):
    a.configure(app={"health": QUICK}, **wired(pager))
    await_serving(cluster, "running")
    first, sick = main_process(a), cluster.witness / f"sick-{a.port}"
    sick.touch()
    assert "HTTP status 503" in await_serving(cluster, "unhealthy")["problem"]
    (page,) = until(pager.taken)
    assert page["level"] == "incident" and "HTTP status 503" in page["subject"]
    with a.away():
        sick.unlink()
    until(lambda: pager.story() == [("app-unhealthy", True), ("app-unhealthy", False)])
    assert await_serving(cluster, "running")["restarts"] == 0 and main_process(a) == first


@pytest.mark.parametrize("check", [{}, {"http": None}], ids=["by http", "by its port alone"])
def test_a_hung_app_is_unhealthy_and_is_restarted_only_if_its_setting_says_so(cluster, a, pager, check):
    a.configure(app={"health": {**QUICK, "timeout": "2s", **check}}, **wired(pager))
    await_serving(cluster, "running")
    first = main_process(a)
    os.kill(first["pid"], signal.SIGSTOP)
    until(pager.taken)
    assert cluster.view()["serving"] == "unhealthy" and main_process(a) == first
    a.rewire(app={"health": {"restart": True}})
    view = await_serving(cluster, "running")
    assert view["restarts"] >= 1 and "not healthy" in view["last_exit"] and a.entries() == [1]
    until(lambda: pager.story()[:2] == [("app-unhealthy", True), ("app-unhealthy", False)])


def test_the_restart_count_and_the_last_exit_outlast_the_agent(cluster, a):
    crash(a)
    until(lambda: (a.data / "run" / HOST / "restarts.json").exists())
    with a.away():
        pass
    await_serving(cluster, "running")
    shown = cluster.ops.json("instance", "show", HOST)
    assert (shown["restarts"], shown["last_exit"], shown["problem"]) == (1, "signal 9", "")
    assert "restarts: 1" in cluster.ops.run("move", "status", HOST).stdout


def test_an_app_that_keeps_crashing_pages_once_until_it_stays_up(cluster, pager):
    a = cluster.box("a", **wired(pager))
    switch = dying_soon(a)
    a.start().run("instance", "create", HOST, "--app", "ledger")
    assert "keeps exiting (exit status 7)" in until(pager.taken)[0]["subject"]
    await_serving(cluster, "unhealthy")
    switch.unlink()
    until(lambda: pager.story() == [("app-crashing", True), ("app-crashing", False)])
    assert await_serving(cluster, "running")["restarts"] >= 3


def test_stopping_an_instance_resolves_its_page(cluster, pager):
    a = cluster.box("a", app={"command": ["/bin/false"]}, **wired(pager)).start()
    a.run("instance", "create", HOST, "--app", "ledger")
    until(pager.taken)
    a.run("instance", "stop", HOST)
    until(lambda: pager.story() == [("app-crashing", True), ("app-crashing", False)])


def test_a_silent_box_with_instances_is_an_incident_until_it_is_back(cluster, a, pager):
    cluster.box("w", apps=None, moves={"heartbeat": "200ms", "silent_after": "3s"}, **wired(pager)).start()
    with a.away():
        assert until(pager.taken)[0]["level"] == "incident"
    until(lambda: pager.story() == [("silent-holder", True), ("silent-holder", False)])


def test_an_overdue_standby_copy_pages_until_one_is_made(cluster, a, pager):
    replicate(a, "1s")
    a.rewire(**wired(pager))
    with store_unmounted(cluster):
        assert until(lambda: pager.taken("standby-overdue"))[0]["level"] == "incident"
    until(lambda: pager.story()[-1] == ("standby-overdue", False))


def test_by_default_a_live_move_rolls_back_from_a_box_where_the_app_dies_after_a_second(cluster, a, b):
    dying_soon(b)
    b.configure(app={"health": {"soak": None}})
    assert cluster.verb("run", "--to", b.name, status=4)["last"]["outcome"] == "rolled_back"
    until(a.serves)


def test_by_default_a_live_move_rolls_back_from_a_box_where_an_app_with_no_port_cannot_start(cluster):
    def worker(name, script):
        app = {"command": ["/bin/sh", "-c", script], "port": None, "env": None, "health": None}
        return cluster.box(name, app=app).start()

    worker("a", "exec sleep 3600").create()
    worker("b", "sleep 0.2; exit 1")
    assert cluster.verb("run", "--to", "b", status=4)["last"]["outcome"] == "rolled_back"
    assert await_serving(cluster, "running")["holder"] == "a"


def test_the_default_soak_comes_after_the_pause(cluster, a, b):
    b.configure(app={"health": {"soak": None}})
    cluster.verb("start", "--to", b.name)
    assert cluster.record()["move"]["soak"] == 5000
    until(b.serves)
    b.write(2)
    assert cluster.state() == "probing"
    assert cluster.verb("follow")["last"]["outcome"] == "done"


@pytest.mark.parametrize("way_out", ["mend", "stop"])
@pytest.mark.thorough
def test_an_offline_move_does_not_finish_while_the_app_crashes_on_the_target(cluster, a, b, way_out):
    switch = dying_soon(b)
    b.configure(app={"health": {"soak": None}})
    view = cluster.move(b, status=4)
    assert view["state"] == "open" and "does not stay up" in view["waiting"]
    assert cluster.verb("finish", status=3)["code"] == "not_settled"
    if way_out == "mend":
        switch.unlink()
        until(lambda: not cluster.view()["failed"] and cluster.view()["serving"] == "running")
    else:
        cluster.ops.run("instance", "stop", HOST)
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.entries() == [1]
