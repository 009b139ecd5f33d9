"""Timers with a cron expression. tests/sdk/schedule has the expressions and the changes of the clocks."""
import datetime
import zoneinfo

import pytest

import ledger
from harness import HOST, editing, until
from standby import await_copy, power_off, relocate, replicate

ZONE = "Asia/Kathmandu"


def add(box, *options, cron="30 7 * * *", **keywords):
    return box.json("timer", "add", HOST, "report", "--cron", cron, "--post", "/timer/report", *options,
                    **keywords)


def timers(box):
    return box.json("timer", "list", HOST)


def due(timer):
    return datetime.datetime.fromisoformat(timer["next_due"])


def firings(box):
    return ledger.query(box.dir(), "SELECT timer, due FROM firings")


def skip_days(box, days):
    box.configure(hooks={"clock": {"stub": "ok", "result": {"offset": days * 86400_000}}})


def take_zones_away(box):
    box.launcher = ["env", f"TZDIR={box.faults}"]
    box.configure()


def test_a_cron_timer_is_in_utc_unless_it_names_a_zone_and_fires_once_for_all_missed_times(a, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    (timer, ) = add(a)
    assert (timer["time_zone"], timer["every"], f"{due(timer):%H:%M}") == ("UTC", None, "07:30")
    (timer, ) = add(a, "--tz", ZONE)
    assert f"{due(timer).astimezone(zoneinfo.ZoneInfo(ZONE)):%H:%M}" == "07:30"
    assert f"30 7 * * * ({ZONE})" in a.run("timer", "list", HOST).stdout
    skip_days(a, 3)
    until(lambda: firings(a))
    assert (due(timers(a)[0]) - due(timer)).total_seconds() in (3 * 86400, 4 * 86400)
    assert firings(a) == [("report", timer["next_due"])]


def test_a_schedule_that_makes_no_sense_is_refused(a):
    for options, reason in [
        ([], "give one of"),
        (["--cron", "@daily", "--every", "1h"], "give one of"),
        (["--every", "1h", "--tz", "UTC"], "goes with --cron"),
        (["--cron", "0 0 30 2 *"], "never fire"),
        (["--cron", "@daily", "--time-zone", "Europe/Atlantis"], "Europe/Atlantis is not in"),
        (["--cron", "@daily", "--time-zone", "localtime"], "IANA name"),
    ]:
        assert reason in a.json("timer", "add", HOST, "bad", "--post", "/", *options, status=2)["error"]
    assert timers(a) == []


def test_a_cron_timer_comes_home_from_a_rollback_and_then_moves(live):
    added = add(live.a, "--tz", ZONE, cron="0 0 29 2 *")
    live.to_probing()
    assert timers(live.b) == added and add(live.b, status=3)["code"] == "move_in_flight"
    both = live.b.json("timer", "add", HOST, "tick", "--every", "1d", "--post", "/timer/tick")
    live.cluster.verb("abort")
    live.assert_only(live.a, [1])
    assert timers(live.a) == both
    live.b.configure(app={"health": {"soak": "0s"}})
    live.cluster.move(live.b)
    assert timers(live.b) == both and live.a.registry("PRAGMA user_version") == [(1, )]


def test_a_standby_copy_has_it_and_a_box_without_its_zone_says_so_and_does_not_fire_it(cluster, a, b):
    (timer, ) = add(a, "--tz", ZONE)
    replicate(a)
    await_copy(cluster)
    power_off(a)
    take_zones_away(b)
    relocate(cluster)
    assert timers(b) == [timer]
    skip_days(b, 2)
    until(lambda: f"the time zone {ZONE} is not in" in b.json("instance", "show", HOST)["problem"])
    assert b.serves() and firings(b) == []
    b.launcher = []
    b.configure()
    assert until(lambda: firings(b)) == [("report", timer["next_due"])]


@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_move_to_a_box_without_the_zone_is_refused_before_the_stop(cluster, a, b, mode):
    add(a, "--tz", ZONE)
    take_zones_away(b)
    pid = a.json("instance", "show", HOST)["pid"]
    assert f"needs the time zone {ZONE}" in str(
        cluster.verb("run", "--to", b.name, "--dry-run", *mode, status=3))
    cluster.verb("start", "--to", b.name, *mode)
    until(lambda: f"needs the time zone {ZONE}" in str(cluster.view()))
    assert a.json("instance", "show", HOST)["pid"] == pid


def as_an_older_release(box):
    """Its agent is gone, and has left an entry that is fresh."""
    box.kill()
    with editing(box.cluster.store / "fleet" / f"{box.name}.json") as entry:
        del entry["fires_cron_timers"]


def test_an_older_agent_is_given_no_cron_timer(cluster, a, b):
    add(a)
    pid = a.json("instance", "show", HOST)["pid"]
    cluster.verb("run", "--to", b.name, "--dry-run")
    as_an_older_release(b)
    cluster.verb("start", "--to", b.name)
    until(lambda: "cannot fire a cron timer" in str(cluster.view()))
    assert a.json("instance", "show", HOST)["pid"] == pid
    until(lambda: cluster.state() == "none")
    as_an_older_release(a)
    assert add(a, status=3)["code"] == "box_too_old"
