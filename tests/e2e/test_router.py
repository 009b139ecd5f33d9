"""router-haproxy with a real HAProxy, and the routing examples."""
import base64
import concurrent.futures
import contextlib
import hashlib
import json
import os
import socket
import subprocess
import types

import dns.message
import dns.query
import dns.tsigkeyring
import pytest

from haproxy import EXAMPLES, PROGRAM, HAProxy, Writes, wire, wiring
from harness import HOST, PATIENCE, rehome, replace, until

# Unlike the ledger, it keeps connections open, reads bodies, and serves several requests at once.
ECHO = """
import hashlib, http.server, os, pathlib, time
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        if self.headers["Upgrade"]:
            self.send_response(101)
            self.send_header("Connection", "upgrade")
            self.send_header("Upgrade", "websocket")
            self.send_header("Sec-WebSocket-Accept", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
            self.end_headers()
            self.rfile.read()
            return
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path == "/gated":
            pathlib.Path(os.environ["WITNESS"], "at-gate").touch()
            while not pathlib.Path(os.environ["WITNESS"], "gate").exists():
                time.sleep(0.01)
        reply = f"{os.environ['PORT']} {hashlib.sha256(body).hexdigest()}".encode()
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(reply), reply))
    do_POST = do_GET
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.fixture
def proxy(cluster):
    with HAProxy(cluster) as started:
        yield started


@pytest.fixture
def later():
    """Runs a function beside the test. A request that is still held at the end goes with its HAProxy."""
    pool = concurrent.futures.ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


def routed_pair(cluster, *proxies, app=None, **config):
    """A source that serves HOST through `proxies`, and a target."""
    a, b = cluster.box("ie-1", region="ie", app=app), cluster.box("uk-1", region="uk", app=app)
    wire([a, b], *proxies, **config)
    a.start().create()
    for proxy in [] if "apps" in config else proxies:
        until(proxy.route)
    return a, b.start()


def echo_pair(cluster, proxy, **config):
    (cluster.root / "echo.py").write_text(ECHO)
    app = {"command": ["/usr/bin/python3", "-S", str(cluster.root / "echo.py")]}
    return routed_pair(cluster, proxy, app=app, **config)


def post(connection, path="/", body=b"", host=HOST):
    """The port that answered, having checked that it got the body; or else the status."""
    connection.request("POST", path, body, {"Host": host})
    response = connection.getresponse()
    reply = response.read().decode()
    if response.status != 200:
        return response.status
    assert reply.split()[1] == hashlib.sha256(body).hexdigest()
    return int(reply.split()[0])


def saved(proxy):
    return [line.rstrip() for line in proxy.map.read_text().splitlines()]


def start(cluster, target):
    cluster.verb("start", "--to", target.name, "--offline")


def gated_request(cluster, proxy, later):
    request = later(post, proxy.connect(), "/gated")
    until((cluster.witness / "at-gate").exists)
    return request


def test_clients_of_two_haproxys_see_no_failure_in_an_abort_a_move_and_a_move_back(cluster, proxy):
    with HAProxy(cluster, tcp_admin=True) as other:
        a, b = routed_pair(cluster, proxy, other)
        with Writes([proxy, other]) as load:
            load.await_more()
            cluster.advance(b, "landed")
            until(lambda: proxy.held() + other.held() == len(load.clients))
            cluster.abort()
            for target in (b, a):
                load.await_more()
                cluster.move(target)
                assert proxy.route() == other.route() == ["127.0.0.1", str(target.port)]
            load.await_more()
        assert (load.failures, load.lost(a.dir())) == ([], [])


def test_held_requests_reach_the_new_box_whole_while_another_host_is_served(cluster, proxy, later):
    a, b = echo_pair(cluster, proxy)
    neighbour = cluster.box("us-1", region="us", app={"command": a.config["apps"]["ledger"]["command"]})
    wire([neighbour], proxy)
    neighbour.start().create(host="acme-example.com")
    until(lambda: proxy.route("acme-example.com"))
    kept_alive = proxy.connect()
    assert post(kept_alive) == a.port
    cluster.advance(b, "stopping")
    held = [
        later(post, kept_alive, body=b"small"),
        later(post, proxy.connect(), body=os.urandom(5 << 20)),
        later(post, proxy.connect(), host=f"{HOST.upper()}.:{proxy.port}")
    ]
    until(lambda: proxy.held() == len(held))
    assert post(proxy.connect(), host="acme-example.com") == neighbour.port
    assert post(proxy.connect(), host="unknown.example.com") == 404
    cluster.verb("follow")
    assert [request.result() for request in held] == [b.port] * len(held)
    assert saved(proxy) == [f"{HOST} 127.0.0.1,{b.port}", f"acme-example.com 127.0.0.1,{neighbour.port}"]


def test_a_pause_waits_for_a_request_in_flight_even_when_repeated_but_for_no_websocket(cluster, proxy, later):
    a, b = echo_pair(cluster, proxy)
    websocket = proxy.connect()
    websocket.request("GET", "/", headers={"Host": HOST, "Connection": "upgrade", "Upgrade": "websocket",
                                           "Sec-WebSocket-Key": base64.b64encode(b"the sample nonce")})
    assert websocket.sock.recv(12) == b"HTTP/1.1 101"
    in_flight = gated_request(cluster, proxy, later)
    start(cluster, b)
    until(proxy.paused)
    held = later(post, proxy.connect())
    until(proxy.held)

    # The first pause is cancelled with its agent, and the next ones run into their deadline.
    a.configure(hooks={"route.pause": {"plugin": "router", "timeout": "100ms"}})
    until(lambda: "interrupted" in cluster.view()["waiting"])
    assert a.serves() and not in_flight.done()
    (cluster.witness / "gate").touch()
    cluster.verb("follow")
    assert (in_flight.result(), held.result()) == (a.port, b.port)


def test_a_request_that_outlasts_the_drain_limit_is_cut_and_the_log_says_so(cluster, proxy, later):
    a, b = echo_pair(cluster, proxy, drain="50ms")
    in_flight = gated_request(cluster, proxy, later)
    cluster.advance(b, "stopping")
    assert in_flight.result() == 502
    assert "still has 1 request in flight" in a.log()


def test_a_pause_and_a_route_outlive_a_reload_and_a_restart(cluster, proxy, later):
    a, b = echo_pair(cluster, proxy)
    cluster.advance(b, "stopping")
    proxy.kill()
    proxy.start()
    held_by_old = later(post, proxy.connect())
    until(proxy.held)
    old = proxy.reload()
    until(lambda: "Proxy web stopped" in proxy.log())
    held_by_new = later(post, proxy.connect())
    until(proxy.held)
    cluster.verb("follow")
    assert (held_by_old.result(), held_by_new.result(), old.wait(PATIENCE)) == (b.port, b.port, 0)
    proxy.kill()
    proxy.start()
    assert post(proxy.connect()) == b.port


def test_an_haproxy_that_is_down_is_waited_for_and_no_other_holds_requests_meanwhile(cluster, proxy):
    with HAProxy(cluster, tcp_admin=True) as other:
        a, b = routed_pair(cluster, proxy, other)
        other.kill()
        start(cluster, b)
        until(lambda: f"HAProxy at {other.admin} does not answer" in cluster.view()["waiting"])
        view = cluster.view()
        assert not view["failed"] and "refused" not in json.dumps(view) and "Connection refused" in a.log()
        assert a.serves() and not proxy.paused()
        other.start()
        assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_each_misconfiguration_is_named_before_a_request_is_held_or_the_app_is_stopped(cluster):
    limited = cluster.root / "limited.sock"
    with HAProxy(cluster, extra=f"global\n stats socket {limited} level operator") as proxy:
        a, b = routed_pair(cluster, proxy)
        good, pid = a.config["plugins"]["router"]["config"], a.json("instance", "show", HOST)["pid"]

        def is_named(reason, **config):
            a.config["plugins"]["router"]["config"] = {**good, **config}
            a.configure()
            if cluster.state() == "none":
                start(cluster, b)
            until(lambda: reason in cluster.view()["waiting"], reason)
            assert a.serves() and "paused" not in proxy.ask(f"rehome show {HOST}")

        is_named("has no address for box uk-1", boxes={a.name: "127.0.0.1"})
        is_named("lacks `level admin`", admin=[proxy.admin, str(limited)])
        is_named("has no backend shop", backend="shop")
        with plain_haproxy(cluster) as admin:
            is_named("has not loaded rehome.lua", admin=[admin])
        proxy.map.parent.rename(proxy.root / "away")
        is_named("cannot save its routes")
        with a.away():
            (proxy.root / "away").rename(proxy.map.parent)
            replace(proxy.map, "# no hosts")
            until(lambda: proxy.route() is None)
        is_named(f"has no route for {HOST}")

        # The abort points and resumes with no pause before it, and so makes the route.
        cluster.abort()
        assert saved(proxy) == ["# no hosts", f"{HOST} 127.0.0.1,{a.port}"]
        assert a.json("instance", "show", HOST)["pid"] == pid


@contextlib.contextmanager
def plain_haproxy(cluster):
    admin, config = cluster.root / "plain.sock", cluster.root / "plain.cfg"
    config.write_text(f"global\n maxconn 10\n stats socket {admin} level admin\n")
    process = cluster.own(subprocess.Popen([PROGRAM, "-db", "-f", config], stdin=subprocess.DEVNULL))
    yield str(admin)
    process.kill()


def test_routes_come_and_go_with_their_instances_also_while_haproxy_is_down(cluster, proxy):
    replace(proxy.map, "# by hand\nother.example.com 192.0.2.1,80\n")
    until(lambda: proxy.route("other.example.com"))
    by_hand = saved(proxy)
    a, b = routed_pair(cluster, proxy)
    until(lambda: saved(proxy) == [*by_hand, f"{HOST} 127.0.0.1,{a.port}"])
    a.run("instance", "delete", HOST)
    until(lambda: saved(proxy) == by_hand)
    assert post(proxy.connect()) == 404

    proxy.kill()
    b.create()
    proxy.start()
    until(lambda: saved(proxy) == [*by_hand, f"{HOST} 127.0.0.1,{b.port}"])
    assert proxy.route() == ["127.0.0.1", str(b.port)]


@pytest.mark.parametrize("pause", ["", ",paused-before_the_power_loss"])
def test_an_haproxy_that_has_lost_its_last_changes_is_given_its_routes_again(cluster, proxy, pause):
    a, _ = routed_pair(cluster, proxy)
    until(lambda: saved(proxy) == [f"{HOST} 127.0.0.1,{a.port}"])
    proxy.kill()
    replace(proxy.map, f"{HOST} 127.0.0.1,{cluster.free_port()}{pause}\n")
    proxy.start()
    until(lambda: proxy.route() == ["127.0.0.1", str(a.port)])


def test_a_restart_fails_no_request_through_haproxy(cluster, proxy):
    a, _ = routed_pair(cluster, proxy)
    with Writes([proxy]) as load:
        load.await_more()
        a.run("instance", "restart", HOST)
        load.await_more()
    assert (load.failures, load.lost(a.dir())) == ([], [])


def test_a_script_that_is_wired_to_the_group_gets_only_the_three_steps_of_a_move(cluster):
    cluster.ops.configure(hooks={"route": {"exec": ["/bin/true"]}})
    wired = {hook["hook"] for hook in cluster.ops.json("hooks") if "/bin/true" in hook["provider"]}
    assert wired == {"route.pause", "route.point", "route.resume"}


def test_an_app_that_is_not_behind_haproxy_moves_without_it(cluster, proxy):
    a, b = routed_pair(cluster, proxy, apps=["shop"])
    proxy.kill()
    assert cluster.move(b)["last"]["outcome"] == "done"


@pytest.mark.parametrize("route", ["127.0.0.1,{port},paused-for-ever", "localhost,{port}", "127.0.0.1"])
def test_a_request_that_is_held_too_long_or_has_a_malformed_route_goes_nowhere(cluster, route):
    with HAProxy(cluster, hold_seconds=0.02) as proxy:
        replace(proxy.map, f"{HOST} {route.format(port=cluster.free_port())}\n")
        until(proxy.route)
        assert post(proxy.connect()) == 503
        (row, ) = (line for line in proxy.ask("show stat").split("\n") if line.startswith("rehome,box,"))
        assert row.split(",")[7] == "0", "the server was tried"


@pytest.mark.parametrize("config, problem", [
    ({"drian": "1s"}, "drian: unknown key"),
    ({"admin": []}, "config.admin: array should contain no fewer than 1"),
    ({"admin": "/run/admin.sock"}, "config.admin: expected array, but found string"),
    ({"admin": ["localhost:9999"]}, "neither IP:PORT nor"),
    ({"admin": ["127.0.0.1:65536"]}, "neither IP:PORT nor"),
    ({"admin": ["/" + "x" * 107]}, "at most 107 bytes"),
    ({"admin": ["[::1]:9999", "[::1]:9999"]}, "is listed twice"),
    ({"boxes": {"ops": "127.0.0.1; show info"}}, "boxes.ops: '127.0.0.1; show info' is not an IP address"),
    ({"boxes": {"uk-1": "::1"}}, "has no address for box ops"),
    ({"backend": "rehome\nshow info"}, "is not a valid backend name"),
    ({"drain": "soon"}, "drain: 'soon' is not a duration"),
])
def test_a_bad_config_is_refused_when_the_plugin_starts(cluster, config, problem):
    nowhere = types.SimpleNamespace(admin=str(cluster.root / "admin.sock"))
    cluster.ops.configure(**wiring([cluster.ops], nowhere, **config))
    refused = cluster.ops.run("check", status=2)
    assert problem in refused.stdout + refused.stderr


@pytest.mark.parametrize("name, provider", [("haproxy.yaml", "router"),
                                            ("dns.yaml", f"exec: {EXAMPLES}/dns-point.sh")])
def test_each_example_wires_the_route(name, provider):
    hooks = json.loads(rehome("--config", EXAMPLES / name, "--json", "hooks").stdout)
    assert {hook["hook"]: hook["provider"] for hook in hooks}["route.point"].replace("/./", "/") == provider


def test_the_plugin_takes_the_config_of_the_example(cluster):
    example = (EXAMPLES / "haproxy.yaml").read_text()
    box = f"box: ie-1\ndata_dir: data\nkey_file: {cluster.key}\nstore: {cluster.store}\n"
    replace(cluster.ops.file, box + example[example.index("\nplugins:"):])
    cluster.ops.run("check")


def answer_update(listener, secret, code):
    """Plays the zone's server for one update, and gives the changes that it asks for."""
    with listener.accept()[0] as connection:
        keys = dns.tsigkeyring.from_text({"test": secret})
        update, _ = dns.query.receive_tcp(connection, keyring=keys, one_rr_per_rrset=True)
        assert update.had_tsig
        response = dns.message.make_response(update)
        response.set_rcode(dns.rcode.from_text(code))
        dns.query.send_tcp(connection, response.to_wire())
    return [change.to_text() for change in update.update]


@pytest.mark.parametrize("address, kind, code, status", [
    ("192.0.2.1", "A", "NOERROR", 0),
    ("2001:db8::1", "AAAA", "REFUSED", 1),
    ("192.0.2.1", "A", None, 75),
])
def test_the_dns_script_replaces_the_address_or_says_whether_to_wait(tmp_path, later, address, kind, code,
                                                                     status):
    secret = base64.b64encode(os.urandom(32)).decode()
    (tmp_path / "key").write_text(f'key "test" {{ algorithm hmac-sha256; secret "{secret}"; }};\n')
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(PATIENCE)
        if code:
            server.listen()
            changes = later(answer_update, server, secret, code)
        command = [EXAMPLES / "dns-point.sh", address, "example.com", tmp_path / "key", "127.0.0.1",
                   str(server.getsockname()[1])]
        done = subprocess.run(command, input=json.dumps({"host": HOST}), text=True, timeout=PATIENCE)
    assert done.returncode == status
    assert not code or changes.result() == [
        f"{HOST}. ANY A", f"{HOST}. ANY AAAA", f"{HOST}. 30 IN {kind} {address}"
    ]
