"""The edge's routes, its holding and forwarding, and its life beside the agent's."""
import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

import ledger
from edges import EXAMPLES, Edge, Front, is_listening, receive_all, receive_until
from harness import BUILD, HOST, Cluster, rehome, until
from writes import Writes

UPGRADE = b"GET /upgrade HTTP/1.1\r\nHost: HOST\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


@pytest.fixture
def later():
    pool = concurrent.futures.ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


def alone(cluster, **config):
    edge = Edge(cluster, "ie-1", **config).start()
    edge.create()
    return edge


def pair(cluster, **config):
    return alone(cluster, **config), Edge(cluster, "uk-1", **config).start()


def post(target):
    return f"POST {target} HTTP/1.1\r\nHost: HOST\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()


def move(cluster, edge):
    assert cluster.verb("run", "--to", edge.box.name)["last"]["outcome"] == "done"


def test_routes_follow_the_records_on_every_box(cluster):
    a, b = pair(cluster)

    def everywhere(expected, path="/healthz", host=HOST):
        until(lambda: [edge.ask(path, host=host) for edge in (a, b)] == [expected] * 2, expected)

    everywhere(200)
    everywhere(200, f"/.rehome/ask?domain={HOST}", host="127.0.0.1")
    cluster.ops.run("instance", "stop", HOST)
    everywhere(503)
    cluster.ops.run("instance", "start", HOST)
    everywhere(200)
    cluster.ops.run("instance", "delete", HOST)
    a.create("next.example.com")
    everywhere(404)
    everywhere(404, f"/.rehome/ask?domain={HOST}", host="127.0.0.1")
    assert a.ask(host="next.example.com")["port"] == a.box.port
    b.create()
    until(lambda: a.ask("/healthz") == 200)
    assert a.ask()["port"] == b.box.port


def test_a_request_whose_connection_waits_never_reaches_the_next_instance_on_that_port(cluster, a):
    """The kernel retries the connections that the ledger's short listen queue has no room for."""
    edge = Edge(cluster, "", box=a)
    a.configure(app={"stop_timeout": "100ms"})
    until(lambda: edge.ask() == 200)
    os.kill(a.json("instance", "show", HOST)["pid"], signal.SIGSTOP)
    clients = [edge.open(post(f"/write/{100 + number}")) for number in range(20)]
    until(lambda: edge.metric("requests_total") > 20)
    a.run("instance", "delete", HOST)
    a.create(host="next.example.com")
    assert b"HTTP/1.1 200" not in {receive_all(client)[:12] for client in clients}
    assert ledger.query(a.dir("next.example.com"), "SELECT n FROM ledger") == []


def test_held_requests_follow_the_move_in_order_except_those_whose_client_has_gone(cluster):
    a, b = pair(cluster)
    # The set-up's own requests are held if they come before the edge has its routes, or while the app starts.
    earlier = a.metric("holds_total")
    cluster.advance(b.box, "sealed")
    clients = []
    for number in range(6):
        clients.append(a.open(post(f"/{number}")))
        a.await_held(number + 1)
    clients.pop(2).close()
    clients[-1].shutdown(socket.SHUT_WR)
    a.await_held(5)
    cluster.advance(b.box, "landed")
    b.await_held(5)
    clients.pop(2).close()
    b.await_held(4)
    cluster.advance(b.box, "open")
    answers = [json.loads(re.search(rb"\{.*\}", receive_all(client))[0]) for client in clients]
    assert [answer["port"] for answer in answers] == [b.box.port] * 4
    # The app has a thread for each connection, so only the order in which it accepts them is the edge's.
    # Those after the first are on their way together.
    assert min(answers, key=lambda answer: answer["accepted"])["target"] == "/0"
    assert sorted(b.seen()) == ["/0", "/1", "/4", "/5"]
    assert (a.metric("forwarded_total"), a.metric("holds_total") - earlier) == (5, 6)
    assert a.metric("held_seconds_total") > 0
    (forwarded, ) = until(lambda: cluster.ops.json("instance", "show", HOST)["forwarded"])
    assert forwarded["box"] == "ie-1"
    assert "by ie-1, last at 20" in cluster.ops.run("instance", "show", HOST).stdout


def test_requests_are_released_in_the_order_of_their_arrival(cluster, a, b):
    """The ledger serves one request at a time, and its listen queue is short."""
    edge, _ = Edge(cluster, "", box=a), Edge(cluster, "", box=b)
    for box in (a, b):
        box.configure()
    cluster.advance(b, "sealed")
    clients = []
    for number in range(30):
        statement = b"INSERT INTO events(token) VALUES(%d)" % number
        clients.append(edge.open(post("/sql").replace(b"\r\n", b"\r\nSql: %s\r\n" % statement, 1)))
        edge.await_held(number + 1)
    cluster.abort()
    assert {receive_all(client)[:12] for client in clients} == {b"HTTP/1.1 200"}
    assert ledger.query(a.dir(), "SELECT token FROM events ORDER BY id") == [(str(n), ) for n in range(30)]


def test_a_request_that_the_target_holds_comes_back_after_an_abort(cluster, later):
    a, b = pair(cluster)
    cluster.advance(b.box, "landed")
    request = later(a.ask, "/once", "POST", bytes(3 << 20))
    b.await_held(1)
    cluster.abort()
    assert (request.result()["port"], request.result()["size"]) == (a.box.port, 3 << 20)
    assert a.seen() == ["/once"]


def test_a_stale_route_holds_a_request_instead_of_sending_it_back(cluster, later):
    a, b = pair(cluster)
    cluster.advance(b.box, "sealed")
    with b.box.away():
        cluster.verb("flip")
        request = later(a.ask)
        until(lambda: a.metric("forwarded_total") == 1)
    cluster.advance(b.box, "open")
    assert request.result()["port"] == b.box.port
    assert b.metric("forwarded_total") == 0


def test_holding_has_a_limit_in_time_and_in_number(cluster):
    a, b = pair(cluster, max_held=2)
    cluster.advance(b.box, "sealed")
    held = [a.open(post("/held")) for _ in range(2)]
    a.await_held(2)
    assert re.match(rb"(?s)HTTP/1.1 503 .*Retry-After: \d", a.send(post("/one-too-many")))
    a.box.rewire(**a.changes(hold="200ms"))
    until(lambda: len(a.pids()) == 2 and "taken over" in a.box.log())
    # The old process, which is full, takes connections too until it has been retired.
    answer = until(lambda: (sent := a.send(post("/too-long"))) and b"in time" in sent and sent)
    assert re.match(rb"(?s)HTTP/1.1 503 .*Retry-After: \d", answer)
    assert (a.errors("too_many_held"), a.errors("held_too_long")) == (1, 1)
    cluster.abort()
    assert {receive_all(client)[:12] for client in held} == {b"HTTP/1.1 200"}
    assert a.seen() == ["/held", "/held"]


def test_a_pause_waits_for_a_request_in_flight_but_not_for_streams(cluster, later):
    a, b = pair(cluster)
    websocket, events = a.open(UPGRADE), a.open(b"GET /events HTTP/1.1\r\nHost: HOST\r\n\r\n")
    receive_until(websocket, b"\r\n\r\n")
    receive_until(events, b"first")
    upload = a.open(post("/upload").replace(b"Length: 0", b"Length: 2") + b"a")
    until(lambda: "/upload" in a.seen())
    cluster.verb("start", "--to", "uk-1")
    until(lambda: a.box.registry("SELECT hold FROM instances") != [("", )])
    upload.sendall(b"b")
    assert b'"size": 2' in receive_all(upload)
    assert cluster.verb("follow")["last"]["outcome"] == "done"
    assert "in flight" not in a.box.log() and receive_all(websocket) == b""


def test_a_long_poll_holds_no_pause_up_and_is_answered_by_the_new_holder(cluster, later):
    a, b = pair(cluster)
    poll = later(a.ask, "/gated")
    until((cluster.witness / "at-gate").exists)
    move(cluster, b)
    (cluster.witness / "gate").touch()
    assert poll.result()["port"] == b.box.port and "in flight" not in a.box.log()


def test_requests_wait_while_a_crashed_app_starts_and_until_it_is_healthy(cluster, later):
    edge = alone(cluster)
    sick = cluster.witness / f"sick-{edge.box.port}"
    sick.touch()
    pid = edge.box.json("instance", "show", HOST)["pid"]
    os.kill(pid, signal.SIGKILL)
    until(lambda: edge.box.json("instance", "show", HOST)["pid"] != pid)
    request = later(edge.ask, "/waits", "POST", b"")
    until(lambda: is_listening(edge.box.port))
    edge.await_held(1)
    assert edge.seen() == []
    sick.unlink()
    assert request.result()["target"] == "/waits"


def test_slow_clients_are_timed_out(cluster):
    edge = alone(cluster, client_timeout="300ms")
    assert edge.send(b"") == b""
    assert edge.send(b"GET / HTTP/1.1\r\nHo").startswith(b"HTTP/1.1 408 ")
    assert edge.send(post("/").replace(b"Length: 0", b"Length: 9")).startswith(b"HTTP/1.1 408 ")


def test_it_serves_on_without_the_agent_and_without_the_store(cluster):
    a, b = pair(cluster)
    until(lambda: b.ask("/healthz") == 200)
    pids = a.pids() + b.pids()
    with Writes([a, b]) as load:
        for edge in (a, b):
            edge.box.kill()
        load.await_more()
        cluster.store.rename(cluster.root / "away")
        for edge in (a, b):
            edge.box.start()
        load.await_more()
    assert (load.failures, a.pids() + b.pids()) == ([], pids)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_agent_replaces_an_edge_that_dies_or_hangs_and_no_connection_is_refused(cluster, how):
    a, b = pair(cluster)
    for edge in (a, b):
        (pid, ) = edge.pids()
        os.kill(pid, how)
        assert edge.ask()["port"] == a.box.port
        assert pid not in edge.pids()


def test_an_edge_that_is_restarted_without_the_store_still_forwards(cluster):
    a, b = pair(cluster)
    until(lambda: b.ask("/healthz") == 200 and (b.box.data / "edge/edge.json").exists())
    cluster.store.rename(cluster.root / "away")
    os.kill(b.pids()[0], signal.SIGKILL)
    assert b.ask()["port"] == a.box.port


def test_after_a_reboot_without_the_store_the_boxs_own_hosts_are_served(cluster):
    edge = alone(cluster)
    edge.box.kill()
    os.kill(edge.pids()[0], signal.SIGKILL)
    until(lambda: not edge.pids())
    cluster.store.rename(cluster.root / "away")
    edge.box.start()
    until(lambda: is_listening(edge.port))
    assert edge.ask()["host"] == HOST


def test_a_reload_and_an_upgrade_fail_no_request_and_keep_open_connections(cluster):
    prefix = cluster.root / "usr"
    for folder in ("bin", "lib/rehome", "share/rehome"):
        shutil.copytree(BUILD / folder, prefix / folder)
    edge, plugins = Edge(cluster, "ie-1"), prefix / "lib/rehome"
    edge.box.launcher = ["/bin/sh", "-c", f'exec {prefix}/bin/rehome "$@"']
    edge.start().create()
    (first, ), websocket = edge.pids(), edge.open(UPGRADE)
    receive_until(websocket, b"\r\n\r\n")
    with Writes([edge]) as load:
        edge.box.rewire(**edge.changes(max_held=500))
        until(lambda: edge.box.log().count("taken over") == 1)
        load.await_more()
        shutil.copy(plugins / "rehome-edge", plugins / "new")
        (plugins / "new").rename(plugins / "rehome-edge")
        edge.box.configure()
        until(lambda: edge.box.log().count("taken over") == 2)
        load.await_more()
    assert load.failures == []
    websocket.sendall(b"still")
    assert first in edge.pids() and websocket.recv(5) == b"still"
    websocket.close()
    until(lambda: len(edge.pids()) == 1 and first not in edge.pids())


def test_an_address_that_is_taken_leaves_the_old_edge_serving_and_unwiring_ends_it(cluster):
    edge = alone(cluster)
    edge.box.rewire(**edge.changes(listen=f"127.0.0.1:{edge.box.port}"))
    until(lambda: f"the edge cannot listen on 127.0.0.1:{edge.box.port}" in edge.box.log())
    assert edge.ask()["host"] == HOST
    edge.box.rewire(plugins={"edge": None}, hooks={"route": None})
    until(lambda: not is_listening(edge.port))


@pytest.mark.skipif(os.geteuid() != 0, reason="dropping privileges takes root")
def test_the_process_has_no_privileges_and_none_of_the_agents_secrets(cluster, monkeypatch):
    monkeypatch.setenv("SECRET", "of the agent")
    proc = Path(f"/proc/{alone(cluster).pids()[0]}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    assert {word for key in ("Uid", "Gid", "Groups") for word in status[key].split()} == {"65529"}
    assert (int(status["CapEff"], 16), int(status["NoNewPrivs"])) == (0, 1)
    with contextlib.suppress(PermissionError):
        assert b"SECRET" not in (proc / "environ").read_bytes()


def test_a_peer_without_the_key_is_refused(cluster):
    a = alone(cluster)
    with contextlib.suppress(ConnectionResetError):
        assert not Front(a.peer_port).send(post("/plain")).startswith(b"HTTP")
    subprocess.run([
        "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=rehome edges", "-keyout",
        "own.pem", "-out", "own.pem"], cwd=cluster.root, check=True, capture_output=True)
    for certificate in (None, cluster.root / "own.pem"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            context.load_cert_chain(certificate)
        with pytest.raises(OSError), context.wrap_socket(Front(a.peer_port).open()) as peer:
            assert peer.version() == "TLSv1.3"
            peer.sendall(b"GET /tls HTTP/1.1\r\nHost: %s\r\nRehome-Edge: 1 0\r\n\r\n" % HOST.encode())
            peer.recv(1)
    until(lambda: a.errors("peer_refused") == 3)
    assert a.seen() == []


def test_a_move_is_refused_before_the_stop_if_requests_could_not_follow(cluster):
    a, b = pair(cluster)
    pid = a.box.json("instance", "show", HOST)["pid"]
    with contextlib.closing(Cluster()) as strangers:
        stranger = Edge(strangers, "uk-1").start()
        for port, problem in ((stranger.peer_port, "no edge with this deployment's key"),
                              (a.peer_port, "another box's edge answers"), (cluster.free_port(), "refused")):
            b.box.rewire(**b.changes(peer_address=f"localhost:{port}"))
            refused = cluster.ops.run("move", "run", HOST, "--to", "uk-1", "--dry-run", status=3)
            assert problem in refused.stdout + refused.stderr
    b.box.rewire(**b.changes(peer_listen=None, peer_address=None))
    last = cluster.verb("run", "--to", "uk-1", status=4)["last"]
    assert last["outcome"] == "aborted" and "box uk-1 has no edge with a `peer_listen`" in last["reason"]
    assert a.box.json("instance", "show", HOST)["pid"] == pid


def test_it_stands_in_on_the_apps_port_through_an_abort_a_move_a_reboot_and_a_move_back(cluster, later):
    a, b = pair(cluster, stand_in=["ledger"])
    direct = Front(a.box.port)
    cluster.advance(b.box, "sealed")
    request = later(direct.ask, "/aborted", "POST", b"")
    a.await_held(1)
    cluster.abort()
    assert request.result()["port"] == a.box.port

    cluster.advance(b.box, "sealed")
    request = later(direct.ask, "/moved", "POST", b"")
    a.await_held(1)
    assert cluster.verb("follow")["last"]["outcome"] == "done"
    assert (request.result()["port"], len(request.result()["headers"])) == (b.box.port, 3)
    with socket.socket() as elsewhere:
        assert elsewhere.connect_ex(("127.0.0.2", a.box.port)) != 0, "the app listened only on 127.0.0.1"

    until(lambda: '"active":true' in (a.box.data / "edge/edge.json").read_text())
    with a.box.away():
        os.kill(a.pids()[0], signal.SIGKILL)
        until(lambda: not is_listening(a.box.port))
    until(lambda: is_listening(a.box.port))
    assert direct.ask()["port"] == b.box.port
    move(cluster, a)
    assert direct.ask()["port"] == Front(b.box.port).ask()["port"] == a.box.port


def test_a_stand_in_outlasts_an_edge_that_dies_in_the_pause_and_keeps_its_port_from_others(cluster):
    a, b = pair(cluster, stand_in=["ledger"])
    a.box.with_faults()
    with a.box.blocked_at("source/runtime.stop"):
        cluster.verb("start", "--to", "uk-1")
        until(lambda: a.box.json("instance", "show", HOST)["pid"] is None)
        os.kill(a.pids()[0], signal.SIGKILL)
    until(lambda: cluster.state() == "none" and is_listening(a.box.port))
    a.box.run("instance", "create", "next.example.com", "--app", "ledger")
    until(lambda: f"stands in for {HOST}" in cluster.view("next.example.com")["problem"])
    assert Front(a.box.port).ask()["port"] == b.box.port


@pytest.mark.skipif(os.geteuid() != 0, reason="taking a port over without a gap takes root")
def test_clients_of_the_apps_own_port_see_no_error_in_a_move_a_rollback_and_a_move_back(cluster):
    a, b = pair(cluster, stand_in=["ledger"])
    with Writes([Front(a.box.port)], keep_alive=False) as load:
        load.await_more()
        b.box.rewire(app={"health": {"soak": "1h"}})
        cluster.verb("start", "--to", "uk-1")
        until(lambda: cluster.state() == "probing")
        load.await_more()
        cluster.verb("abort")
        until(lambda: cluster.state() == "none")
        b.box.rewire(app={"health": {"soak": "0s"}})
        for edge in (b, a):
            load.await_more()
            move(cluster, edge)
        load.await_more()
    assert load.failures == []
    assert sorted(a.seen()) == sorted(f"/write/{n}" for n, _, _ in load.acked)


@pytest.mark.skipif(os.geteuid() != 0, reason="copying an app's sockets takes root")
def test_the_stop_waits_for_a_direct_request_and_closes_an_idle_connection_first(cluster, later):
    a, b = pair(cluster, stand_in=["ledger"])
    direct = Front(a.box.port)
    idle = direct.connect()
    direct.ask(connection=idle)
    busy = later(direct.ask, "/gated", "POST", b"")
    until((cluster.witness / "at-gate").exists)
    cluster.verb("start", "--to", "uk-1")
    assert idle.sock.recv(1) == b""
    new = direct.open(post("/new"))
    (cluster.witness / "gate").touch()
    assert busy.result()["port"] == a.box.port
    assert b'"port": %d' % b.box.port in receive_all(new)


def test_it_gives_the_port_back_for_a_rollback(cluster):
    a, b = pair(cluster, stand_in=["ledger"])
    b.box.configure(app={"health": {"soak": "1h"}})
    direct = Front(a.box.port)
    cluster.verb("start", "--to", "uk-1")
    until(lambda: cluster.state() == "probing")
    assert direct.ask("/on-the-target", "POST", b"")["port"] == b.box.port
    cluster.verb("abort")
    assert cluster.verb("follow", status=None)["last"]["outcome"] == "rolled_back"
    assert direct.ask()["port"] == a.box.port and "/on-the-target" in a.seen()


@pytest.mark.parametrize("config, problem", [
    ({"listen": "localhost:8000"}, "listen: 'localhost:8000' is not an IP address with a port"),
    ({"peer_listen": "0.0.0.0:8443"}, "peer_address: say at which HOST:PORT"),
    ({"peer_listen": None, "peer_address": "a:1"}, "leads nowhere without `peer_listen`"),
    ({"trusted_proxies": ["10.0.0.0/40"]}, "trusted_proxies: '10.0.0.0/40' is not"),
    ({"hold": "0s"}, "hold: '0s' is not a duration above 0"),
    ({"user": "no-such-user"}, "no-such-user"),
])
@pytest.mark.every_case
def test_a_bad_config_is_refused(cluster, config, problem):
    refused = Edge(cluster, "", box=cluster.ops, **config).box.run("check", status=2)
    assert problem in refused.stdout + refused.stderr


def test_the_example_wires_the_edge():
    assert re.search(r"route.update +edge", rehome("--config", EXAMPLES / "edge.yaml", "hooks").stdout)
