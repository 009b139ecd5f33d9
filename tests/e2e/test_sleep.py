"""Instances that sleep when they are idle, and wake for a request or a timer."""
import concurrent.futures
import contextlib
import os
import random
import re
import signal
import socket
import time
import urllib.parse
from pathlib import Path

import pytest

from edges import receive_all, receive_until
from harness import HOST, THOROUGH, editing, is_alive, matching, read_json, replace, until
from outages import box_with_small_data_dir, fill, main_process, reboot, store_unmounted
from paged import Pager, await_beats, wired
from sleeping import SleepyEdge, await_asleep, note_of, starts

OTHER = "other.example.com"
UPGRADE = b"GET /upgrade HTTP/1.1\r\nHost: HOST\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
EVENTS = b"GET /events HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\n\r\n"
GATED = b"POST /gated HTTP/1.1\r\nHost: HOST\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
PLAIN = b"GET / HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\n\r\n"


def awake(cluster, **options):
    return SleepyEdge(cluster, "ie-1", **options).start().create()


def asleep(cluster, **options):
    return awake(cluster, **options).put_to_sleep()


def through_script(cluster, script):
    """The app's command, with a line of shell before it."""
    return {"command": ["/bin/sh", "-c", f"{script}; exec /usr/bin/python3 -S {cluster.root}/web_app.py"]}


def before_store_calls(script):
    return {f"store.{verb}": {"plugin": "store-dir", "before": [{"exec": ["/bin/sh", "-c", script]}]}
            for verb in ("get", "put", "list")}


def variable(box, name, host=HOST):
    pid = read_json(box.data / "run" / host / "process.json")["main"]["pid"]
    return dict(line.split("=", 1)
                for line in Path(f"/proc/{pid}/environ").read_text().split("\0")[:-1])[name]


def outlasts_its_neighbour(edge):
    """Whether HOST is still awake after OTHER has twice woken and fallen asleep."""
    for _ in range(2):
        assert edge.ask("/healthz", host=OTHER) == 200
        await_asleep(edge.box, OTHER)
    return note_of(edge.box) is None and is_alive(main_process(edge.box))


def test_an_instance_that_never_gets_a_request_sleeps_and_a_request_wakes_it(cluster):
    edge = SleepyEdge(cluster, "ie-1", rules={"after": "100ms"}).start()
    edge.box.run("instance", "create", HOST, "--app", "ledger")
    await_asleep(edge.box)
    run = read_json(edge.box.data / "run" / HOST / "process.json")
    assert not is_alive(run["main"]) and not is_alive(run["supervisor"])
    until(lambda: edge.served().get("asleep"))
    assert (edge.served()["running"], edge.served()["problem"]) == (False, "")
    assert edge.ask("/one", "POST")["host"] == HOST
    await_asleep(edge.box)
    assert (edge.seen(), starts(edge.box)) == (["/one"], 2)


def test_500_requests_at_once_cause_one_start(cluster):
    edge = asleep(cluster)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(edge.open()) for _ in range(500)]
        for number, client in enumerate(clients):
            client.sendall(GATED.replace(b"gated", b"%d" % number).replace(b"HOST", HOST.encode()))
        assert all(receive_all(client).startswith(b"HTTP/1.1 200") for client in clients)
    assert sorted(edge.seen()) == sorted(f"/{number}" for number in range(500))
    assert starts(edge.box) == 2


def test_requests_that_meet_the_moment_of_falling_asleep_succeed_exactly_once(cluster):
    hosts = [f"{number}.example.com" for number in range(4)]
    each = 250 if THOROUGH else 10
    edge = SleepyEdge(cluster, "ie-1", rules={"after": "30ms"}).start()

    def aim(host):
        for number in range(each):
            # Every other request waits for the stop to begin, and the rest land around that moment.
            if number % 2:
                while note_of(edge.box, host) is None:
                    time.sleep(0.0005)
            else:
                time.sleep(random.uniform(0.027, 0.036))
            assert edge.ask(f"/{number}", "POST", host=host)["host"] == host

    for host in hosts:
        edge.create(host)
    with concurrent.futures.ThreadPoolExecutor(len(hosts)) as pool:
        list(pool.map(aim, hosts))
    for host in hosts:
        assert edge.seen(host) == [f"/{number}" for number in range(each)]
        assert starts(edge.box, host) > each // 2


def test_a_request_that_arrives_during_the_stop_waits_and_wakes_the_app_again(cluster):
    linger = f"while [ ! -e {cluster.witness}/gate ]; do sleep 0.02; done"
    script = f"trap '{linger}' TERM; /usr/bin/python3 -S {cluster.root}/web_app.py & wait"
    edge = awake(cluster, app={"command": ["/bin/sh", "-c", script], "stop_timeout": "10m"})
    first = main_process(edge.box)
    edge.set_after("50ms")
    until(lambda: note_of(edge.box))
    with edge.open(PLAIN) as client:
        edge.await_held(1)
        await_beats(edge.box, 2)
        assert edge.seen() == [] and is_alive(first)
        (cluster.witness / "gate").touch()
        assert receive_all(client).startswith(b"HTTP/1.1 200")
    assert not is_alive(first)


@pytest.mark.parametrize("sent, answered", [(GATED, b""), (EVENTS, b"first"), (UPGRADE, b"\r\n\r\n")],
                         ids=["request", "stream", "websocket"])
def test_what_is_in_flight_keeps_an_instance_awake_also_in_an_edge_that_was_replaced(cluster, sent, answered):
    edge = awake(cluster).create(OTHER)
    with edge.open(sent) as client:
        receive_until(client, answered)
        until(edge.seen)
        edge.box.rewire(app={"sleep": {"after": "50ms"}}, **edge.changes(max_held=777))
        until(lambda: len(edge.pids()) == 2)
        assert outlasts_its_neighbour(edge)
        (cluster.witness / "gate").touch()
        client.shutdown(socket.SHUT_WR)
        receive_all(client)
    await_asleep(edge.box)


def test_uptime_checkers_neither_wake_an_instance_nor_keep_it_awake(cluster):
    edge = awake(cluster, rules={"ignore_paths": ["/status/*"], "ignore_user_agents": ["UptimeRobot"]})
    checker = {"User-Agent": "Mozilla/5.0 (compatible; uptimerobot/2.0)"}
    assert edge.ask("/", **checker)["host"] == HOST
    edge.set_after("300ms")
    until(lambda: edge.ask("/status/db?full=1") == 200 and edge.ask("/", **checker) == 200)
    await_asleep(edge.box)
    assert (edge.ask("/status/db"), edge.ask("/", "HEAD", **checker), starts(edge.box)) == (200, 200, 1)
    # The edge must not answer for a write.
    assert edge.ask("/status/db", "POST", **checker)["host"] == HOST
    await_asleep(edge.box)
    edge.box.kill()
    until(lambda: edge.ask("/status/db") == 503)


def test_an_app_keeps_itself_awake_with_a_lease_and_cannot_do_so_for_another(cluster):
    edge = awake(cluster).create(OTHER)
    path = urllib.parse.urlsplit(variable(edge.box, "REHOME_AWAKE_URL")).path

    def lease(target, method="POST", **headers):
        return edge.ask(target, method, host="127.0.0.1", **headers)

    assert [lease(path + query) for query in ("", "?for=2h", "?for=soon")] == [400] * 3
    assert lease(path.replace(HOST, OTHER) + "?for=1h") == 403
    assert lease(path + "?for=1h", "GET") == 405
    assert lease(path + "?for=1h", **{"X-Forwarded-For": "192.0.2.1"}) == 404
    assert lease(path + "?for=1h") == 200
    edge.box.rewire(app={"sleep": {"after": "50ms"}}, **edge.changes(max_held=777))
    assert outlasts_its_neighbour(edge)
    os.kill(edge.pids()[-1], signal.SIGKILL)
    until(lambda: "the edge has started" in edge.box.log().split("a new edge has taken over")[-1])
    assert outlasts_its_neighbour(edge)
    assert lease(path + "?for=0") == 200
    await_asleep(edge.box)
    assert lease(path + "?for=1h") == 409


def test_a_timer_wakes_the_instance_also_after_a_restart_of_the_agent(cluster):
    edge = asleep(cluster)
    edge.set_after("50ms")
    edge.box.configure()
    edge.box.run("timer", "add", HOST, "tick", "--every", "1s", "--post", "/tick")
    until(lambda: len(edge.seen()) >= 2)
    assert set(edge.seen()) == {"/tick"} and starts(edge.box) > 1


def test_neither_sleeping_nor_a_wake_asks_the_store_about_the_instance(cluster):
    edge = asleep(cluster, app={"replication": "1h"})
    calls = cluster.witness / "calls"
    edge.box.configure(hooks=before_store_calls(f"cat >> {calls}"))
    until(lambda: edge.served().get("asleep") and edge.ask(host=OTHER) == 404)
    assert HOST in calls.read_text()
    calls.write_text("")
    await_beats(edge.box)
    assert edge.ask("/one", "POST")["host"] == HOST
    until(lambda: edge.served().get("running"))
    assert "fleet/ie-1" in calls.read_text() and HOST not in calls.read_text()


def test_a_wake_has_the_current_settings_and_obeys_a_stop(cluster):
    edge = asleep(cluster)
    cluster.ops.run("setting", "set", HOST, "COLOUR=green")
    until(lambda: note_of(edge.box)["revision"] == cluster.record()["revision"])
    assert starts(edge.box) == 1
    assert edge.ask()["host"] == HOST
    assert variable(edge.box, "COLOUR") == "green"
    edge.put_to_sleep()
    cluster.ops.run("instance", "stop", HOST)
    until(lambda: edge.ask() == 503 and note_of(edge.box) is None)
    assert starts(edge.box) == 2


@pytest.mark.parametrize("obstacle", ["marker", "fence"])
def test_the_start_check_and_the_fence_refuse_a_wake(cluster, obstacle):
    edge = asleep(cluster)
    if obstacle == "marker":
        with editing(edge.box.home() / "marker.json") as marker:
            marker["generation"] += 1
    else:
        replace(edge.box.data / "run" / HOST / "fence.json",
                '{"format": 1, "at": "2027-01-01T00:00:00.000Z"}')
    assert edge.ask() == 503
    assert {"marker": "generation", "fence": "fenced"}[obstacle] in await_asleep(edge.box)["failure"]
    assert starts(edge.box) == 1


def test_a_wake_in_a_store_outage_follows_the_rule_for_a_restart(cluster):
    edge = awake(cluster).create(OTHER)
    edge.box.run("instance", "replicate", HOST, "--every", "1h")
    until(lambda: read_json(edge.box.home() / "marker.json")["had_standby"])
    edge.put_to_sleep()
    with store_unmounted(cluster):
        assert edge.ask()["host"] == HOST
        edge.set_after("50ms")
        until(lambda: (note_of(edge.box) or {}).get("phase") == "stopped")
        edge.set_after("1h")
        reboot(edge.box)
        edge.box.start()
        # Only an instance with a standby copy may have been relocated meanwhile.
        until(lambda: edge.metric("up"))
        assert edge.ask(host=OTHER)["host"] == OTHER
        assert edge.ask() == 503
        assert "relocated" in note_of(edge.box)["failure"]
    until(lambda: edge.ask("/healthz") == 200)


def test_a_wake_does_not_wait_for_a_store_that_hangs(cluster):
    edge = asleep(cluster)
    hang = cluster.witness / "hang"
    waiting = cluster.witness / "waiting"
    edge.box.rewire(hooks=before_store_calls(
        f"while [ -e {hang} ]; do grep -q records/ && touch {waiting}; sleep 0.05; done"))
    hang.touch()
    replace(cluster.store / "serial", '{"format": 1, "at": "2027-01-01T00:00:00.000Z"}')
    until(waiting.exists)
    assert edge.ask()["host"] == HOST
    hang.unlink()


def test_a_failed_wake_answers_503_backs_off_and_is_paged(cluster):
    pager = Pager(cluster, "phone")
    broken = cluster.witness / "broken"
    edge = SleepyEdge(cluster, "ie-1", app=through_script(cluster, f"[ -e {broken} ] && exit 7"),
                      rules={"ignore_paths": ["/up"]})
    edge.box.write_config(**wired(pager))
    edge.start().create().put_to_sleep()
    broken.touch()
    began, answers = time.monotonic(), []
    while starts(edge.box) < 3:
        answers.append(edge.send(PLAIN))
    assert time.monotonic() - began > 1
    assert all(re.match(rb"(?s)HTTP/1.1 503 .*\r\nRetry-After: [12]\r\n", answer) for answer in answers)
    assert edge.ask("/up") == 503
    until(lambda: pager.story() == [("wake-failed", True)] and "exited" in edge.served()["problem"])
    broken.unlink()
    until(lambda: edge.ask("/healthz") == 200)
    until(lambda: pager.story() == [("wake-failed", True), ("wake-failed", False)])


def test_an_app_that_is_slow_to_become_healthy_is_left_to_finish(cluster):
    slow = cluster.witness / "slow"
    edge = asleep(cluster, app=through_script(cluster, f"while [ -e {slow} ]; do sleep 0.02; done"))
    edge.box.rewire(app={"health": {"timeout": "200ms"}})
    slow.touch()
    assert edge.ask() == 503
    slow.unlink()
    until(lambda: edge.ask("/healthz") == 200)
    assert starts(edge.box) == 2


def test_wakes_are_bounded_and_taken_in_the_order_of_the_hosts_first_requests(cluster):
    slow = cluster.witness / "slow"
    edge = SleepyEdge(cluster, "ie-1", app=through_script(cluster,
                                                          f"while [ -e {slow} ]; do sleep 0.02; done"))
    edge.box.write_config(max_wakes=1, app={"health": {"timeout": "10h"}})
    edge.start()
    hosts = ["c.example.com", "a.example.com", "b.example.com"]
    for host in hosts:
        edge.create(host)
    edge.put_to_sleep()
    before = len(edge.box.log())
    slow.touch()
    with contextlib.ExitStack() as stack:
        clients = []
        for host in hosts:
            clients += [
                stack.enter_context(edge.open(PLAIN.replace(b"HOST", host.encode()))) for _ in range(3)]
            edge.await_held(len(clients))
        await_beats(edge.box, 2)
        assert re.findall(r"(\S+): started as", edge.box.log()[before:]) == hosts[:1]
        slow.unlink()
        assert all(receive_all(client).startswith(b"HTTP/1.1 200") for client in clients)
    assert re.findall(r"(\S+): started as", edge.box.log()[before:]) == hosts


def test_an_app_that_hangs_as_it_starts_keeps_no_other_from_waking(cluster):
    edge = SleepyEdge(cluster, "ie-1", app=through_script(cluster, "[ -e hang ] && exec sleep 600"))
    edge.box.write_config(max_wakes=1, app={"health": {"timeout": "45s"}})
    edge.start().create().create(OTHER).put_to_sleep()
    (edge.box.dir() / "hang").touch()
    with edge.open(PLAIN):
        until(lambda: starts(edge.box) == 2)
        assert edge.ask(host=OTHER)["host"] == OTHER
        assert "the wake has failed" not in edge.box.log()


def test_a_wake_waits_for_a_port(cluster):
    edge = asleep(cluster, ports=1).create(OTHER)
    with edge.open(PLAIN) as client:
        edge.await_held(1)
        await_beats(edge.box, 2)
        edge.set_after("50ms")
        assert receive_all(client).startswith(b"HTTP/1.1 200")
    assert "the wake has failed" not in edge.box.log()


def test_more_instances_sleep_than_there_are_ports_and_a_port_in_use_is_avoided(cluster):
    edge = SleepyEdge(cluster, "ie-1", ports=2, rules={"after": "50ms"}).start()
    hosts = [f"{number}.example.com" for number in range(4)]
    for host in hosts:
        edge.create(host)
        await_asleep(edge.box, host)
    for host in hosts:
        port = edge.ask(host=host)["port"]
        await_asleep(edge.box, host)
    with socket.create_server(("127.0.0.1", port)):
        answer = edge.ask(host=host)
        assert answer["host"] == host and answer["port"] != port
    assert [edge.seen(host) for host in hosts] == [["/"]] * 3 + [["/", "/"]]


def test_the_standby_copy_is_made_as_the_instance_falls_asleep_and_does_not_age(cluster):
    edge = awake(cluster, app={"replication": "100ms"})
    edge.ask("/last", "POST")
    edge.put_to_sleep()
    copy = cluster.store / "standby" / HOST / "ie-1.age"
    stored = copy.read_bytes()
    await_beats(edge.box, 5)
    assert copy.read_bytes() == stored
    assert not any(page["rule"] == "standby-overdue" for page in edge.box.json("page", "list"))
    cluster.ops.run("export", HOST, cluster.root / "exported")
    assert (cluster.root / "exported" / "seen").read_text() == "/last\n"
    edge.ask("/later", "POST")
    until(lambda: copy.read_bytes() != stored)


def test_sleeping_instances_stay_asleep_across_a_restart_and_start_once_sleep_is_taken_away(cluster):
    edge = asleep(cluster)
    edge.box.kill()
    client = edge.open(PLAIN)
    edge.box.start()
    with client:
        assert receive_all(client).startswith(b"HTTP/1.1 200")
    edge.put_to_sleep()
    reboot(edge.box)
    edge.box.start()
    await_beats(edge.box)
    assert starts(edge.box) == 2
    edge.box.rewire(app={"sleep": None})
    until(lambda: edge.served().get("running"))
    assert note_of(edge.box) is None


@pytest.mark.parametrize("point", ["sleep.drowsy", "sleep.settled", "sleep.ended"])
def test_an_agent_that_is_killed_on_the_way_carries_on(cluster, point):
    edge = awake(cluster)
    edge.box.with_faults()
    replace(edge.box.faults / "points", "")
    replace(edge.box.faults / "kill", f"{point} 1")
    edge.box.write_config(app={"sleep": {"after": "50ms"}})
    os.kill(edge.box.agent.pid, signal.SIGHUP)
    until(lambda: note_of(edge.box))
    if point != "sleep.ended":
        edge.box.agent.wait()
    with edge.open(GATED.replace(b"gated", b"once")) as client:
        edge.box.agent.wait()
        (edge.box.faults / "kill").unlink(missing_ok=True)
        edge.box.start()
        assert receive_all(client).startswith(b"HTTP/1.1 200")
    await_asleep(edge.box)
    assert edge.seen() == ["/once"]


def test_an_instance_wakes_on_a_full_disk_and_is_not_stopped_while_it_could_not_sleep(cluster):
    edge = SleepyEdge(cluster, "ie-1")
    box_with_small_data_dir(cluster, edge.box)
    edge.start().create().put_to_sleep()
    fill(edge.box.data)
    assert edge.ask("/healthz") == 200
    fill(edge.box.data)
    edge.set_after("50ms")
    until(lambda: "cannot fall asleep" in edge.box.log())
    assert (edge.ask("/healthz"), starts(edge.box)) == (200, 2)
    (edge.box.data / "filler").unlink()
    await_asleep(edge.box)


def test_a_deleted_sleeper_is_parked_and_leaves_no_note(cluster):
    edge = asleep(cluster)
    cluster.ops.run("instance", "delete", HOST, "--yes")
    until(lambda: not matching(edge.box.data, "asleep/*") and edge.ask() == 404)
    assert edge.box.parked("data") and starts(edge.box) == 1


@pytest.mark.parametrize("app, problem", [
    ({"sleep": {}}, "after"),
    ({"sleep": {"after": "0s"}}, "after"),
    ({"sleep": {"after": "5m", "ignore_paths": ["healthz"]}}, "expected a path"),
    ({"sleep": {"after": "5m", "ignore_user_agents": [" "]}}, "every request"),
    ({"sleep": {"after": "5m"}, "port": None, "env": None, "health": None}, "without a port"),
    ({"sleep": {"after": "5m"}, "runtime": "runtime-process"}, "'runtime'"),
])
def test_a_bad_config_is_refused(cluster, app, problem):
    refused = cluster.box("ie-1", app=app).run("check", status=None)
    assert refused.returncode != 0 and problem in refused.stdout + refused.stderr
