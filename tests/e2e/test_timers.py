import ledger
from harness import HOST, until


def firings(box):
    return ledger.query(box.dir(), "SELECT timer, due, port FROM firings")


def add(box, name, every, **options):
    return box.json("timer", "add", HOST, name, "--every", every, "--post", f"/timer/{name}", **options)


def test_timers_are_added_listed_and_removed_on_the_holder(cluster, a, b):
    (timer,) = add(a, "daily", "1d")
    assert (timer["name"], timer["every"], timer["post"]) == ("daily", "1d", "/timer/daily")
    assert a.json("timer", "list", HOST) == [timer]
    assert b.refusal("timer", "list", HOST)["code"] == "wrong_box"
    assert "not a duration" in add(a, "bad", "soon", status=2)["error"]
    cluster.advance(b, "stopping")
    assert add(a, "late", "1h", status=3)["code"] == "move_in_flight"
    cluster.verb("follow")
    assert b.json("timer", "list", HOST) == [timer]
    assert b.json("timer", "remove", HOST, "daily") == []
    assert b.refusal("timer", "remove", HOST, "daily")["code"] == "not_found"


def test_no_due_time_is_fired_twice_or_by_two_boxes(cluster, a, b):
    add(a, "tick", "100ms")
    for source, target in [(a, b), (b, a)]:
        before = len(firings(source))
        until(lambda: len(firings(source)) > before + 2)
        cluster.move(target)
        until(lambda: firings(target)[-1][2] == target.port)
    fired = firings(a)
    dues = [due for _, due, _ in fired]
    assert dues == sorted(set(dues))
    ports = [port for _, _, port in fired]
    assert [port for port, before in zip(ports, [None] + ports) if port != before] == [a.port, b.port, a.port]


def test_a_timer_that_fell_due_during_the_move_fires_once_on_the_target(cluster, a, b):
    (timer,) = add(a, "hourly", "1h")
    cluster.advance(b, "landed")
    b.configure(hooks={"clock": {"stub": "ok", "result": {"offset": 5 * 3600_000 + 60_000}}})
    cluster.verb("follow")
    until(lambda: firings(b))
    b.kill()
    b.start()
    b.run("instance", "start", HOST)
    assert firings(b) == [("hourly", timer["next_due"], b.port)]


def test_the_stop_waits_for_a_timer_that_is_running(cluster, a, b):
    add(a, "gated", "100ms")
    until((cluster.witness / "at-gate").exists)
    pid = a.json("instance", "show", HOST)["pid"]
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: cluster.item("row")["status"] == "ok")
    cluster.await_passes(b, "target")
    assert a.json("instance", "show", HOST)["pid"] == pid
    (cluster.witness / "gate").touch()
    cluster.verb("follow")
    assert firings(b)[0][2] == a.port


def test_a_timer_that_is_due_at_open_does_not_hold_the_route_up(cluster, a, b):
    add(a, "gated", "1h")
    cluster.advance(b, "landed")
    b.recording("route.pause", "route.point", "route.resume")
    b.configure(hooks={"clock": {"stub": "ok", "result": {"offset": 3600_000}}})
    cluster.verb("open")
    until((cluster.witness / "at-gate").exists)
    assert b.heard() == ["route.point", "route.resume"]
    (cluster.witness / "gate").touch()
    cluster.verb("follow")
