"""The edge as an HTTP/1.1 proxy. Each test runs against the holder's edge, and through another box's."""
import hashlib
import os
import random
import socket

import pytest

from edges import Edge, receive_all, receive_until
from harness import HOST, Cluster, until

GET = b"GET / HTTP/1.1\r\nHost: HOST\r\n"
POST = b"POST / HTTP/1.1\r\nHost: HOST\r\n"
LAST = b"Connection: close\r\n\r\n"


@pytest.fixture(scope="module")
def pair():
    cluster = Cluster()
    try:
        holder, other = (Edge(cluster, name).start() for name in ("ie-1", "uk-1"))
        holder.create()
        until(lambda: other.ask("/healthz") == 200)
        yield holder, other
    finally:
        cluster.close()


@pytest.fixture
def holder(pair):
    return pair[0]


@pytest.fixture(params=["at the holder", "forwarded"])
def edge(request, pair):
    for name in ("gate", "at-gate"):
        (pair[0].cluster.witness / name).unlink(missing_ok=True)
    return pair[request.param == "forwarded"]


def raw(response):
    return b"GET /raw/%s HTTP/1.1\r\nHost: HOST\r\n" % response.hex().encode()


def test_bodies_arrive_whole_on_a_connection_that_is_kept_alive(edge):
    connection, body = edge.connect(), os.urandom(20 << 20)
    for sent in (body, iter([body[:5], body[5:]]), b""):
        answer = edge.ask("/", "POST", sent, connection=connection)
        assert answer["sha256"] == hashlib.sha256(body if sent else b"").hexdigest()
        assert connection.sock
    assert edge.ask("/", "HEAD", connection=connection) == 200
    assert edge.ask(connection=connection, host="ACME.example.com.:443")["host"] == HOST


def test_pipelined_requests_are_answered_in_order(edge):
    answers = edge.send(b"POST /1 HTTP/1.1\r\nHost: HOST\r\nContent-Length: 2\r\n\r\nab\r\n"
                        b"GET http://HOST?2 HTTP/1.1\r\nHost: HOST\r\n" + LAST)
    assert 0 < answers.index(b'"target": "/1", "size": 2') < answers.index(b'"target": "/?2"')


def test_both_bodies_stream_at_once(edge):
    with edge.open(
            b"POST /duplex HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\n") as connection:
        for word in (b"one", b"two"):
            connection.sendall(b"3\r\n%s\r\n" % word)
            receive_until(connection, word)
        connection.sendall(b"0\r\n\r\n")
        receive_until(connection, b"0\r\n\r\n")


def test_an_event_arrives_before_its_stream_ends(edge):
    with edge.open(b"GET /events HTTP/1.1\r\nHost: HOST\r\n\r\n") as connection:
        receive_until(connection, b"first")
        (edge.cluster.witness / "gate").touch()
        assert b"second" in receive_until(connection, b"0\r\n\r\n")


def test_the_body_is_sent_after_100_continue(edge):
    with edge.open(POST + b"Content-Length: 3\r\nExpect: 100-continue\r\n" + LAST) as connection:
        assert receive_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 100 ")
        connection.sendall(b"abc")
        assert b'"size": 3' in receive_all(connection)


def test_a_websocket_passes_bytes_and_a_half_close(edge):
    upgrade = b"GET /upgrade HTTP/1.1\r\nHost: HOST\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    with edge.open(upgrade + b"eager") as connection:
        assert b"Upgrade: websocket" in receive_until(connection, b"eager")
        connection.sendall(b"more")
        connection.shutdown(socket.SHUT_WR)
        assert receive_all(connection) == b"morebye"


def test_a_client_that_has_finished_sending_gets_its_answer(edge):
    (edge.cluster.witness / "gate").touch()
    with edge.open(b"POST /gated HTTP/1.1\r\nHost: HOST\r\nContent-Length: 1\r\n\r\nx") as connection:
        connection.shutdown(socket.SHUT_WR)
        assert b'"size": 1' in receive_all(connection)


def test_an_early_answer_reaches_a_client_that_is_still_sending(edge):
    assert edge.ask("/early", "POST", bytes(4 << 20)) == 413


def test_an_answer_without_a_length_is_framed_for_the_client(edge):
    answer = raw(b"HTTP/1.0 200 OK\r\nKeep-Alive: 1\r\n\r\nabc")
    assert edge.send(answer + LAST).endswith(b"chunked\r\nConnection: close\r\n\r\n3\r\nabc\r\n0\r\n\r\n")
    assert edge.send(answer.replace(b"1.1", b"1.0") + b"\r\n") == b"HTTP/1.1 200 OK\r\n" + LAST + b"abc"


def test_an_answer_that_is_cut_short_never_looks_whole(edge):
    with pytest.raises(ConnectionResetError):
        edge.send(raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n") + LAST)
    for answer in (b"nonsense\r\n\r\n", b"HTTP/1.1 101 Unasked\r\n\r\n",
                   b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"):
        assert edge.send(raw(answer) + LAST).startswith(b"HTTP/1.1 502 ")


def test_a_post_is_never_sent_twice_nor_on_a_connection_that_the_app_could_be_closing(edge, holder):
    until(lambda: edge.ask()["connection"] == edge.ask()["connection"], "a reused connection")
    assert edge.ask()["connection"] != edge.ask("/", "POST", b"")["connection"]
    target = f"/drop?{edge.port}"
    assert edge.ask(target, "POST", b"") == 502
    assert holder.seen().count(target) == 1


def test_forwarding_headers_are_kept_only_from_a_listed_proxy(edge):
    claims = (b"X-Forwarded-For: 192.0.2.1\r\nx-forwarded-proto: https\r\nX_Forwarded_For: 192.0.2.2\r\n"
              b"Forwarded: for=192.0.2.3\r\nRehome-Timer: t\r\nRehome-Edge: 99 0\r\nX-Own: 1\r\n"
              b"Connection: close, X-Own\r\n\r\n")
    with edge.open(GET + claims, source="127.0.0.7") as connection:
        stranger = receive_all(connection).decode()
    assert '["x-forwarded-for", "127.0.0.7"], ["x-forwarded-proto", "http"]' in stranger
    proxied = edge.send(GET + claims).decode()
    assert '["x-forwarded-for", "192.0.2.1"], ["x-forwarded-proto", "https"], ["forwarded"' in proxied
    assert "192.0.2" not in stranger
    assert [word for word in ("rehome-", "x-own", "x_forwarded", "127.0.0.1") if word in proxied] == []


@pytest.mark.parametrize("sent, status", [
    (POST + b"Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    (POST + b"Transfer-Encoding: chunked\r\nContent-Length: 4\r\n\r\n0\r\n\r\n", 400),
    (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
    (POST + b"Content-Length: +1\r\n\r\na", 400),
    (POST + b"Content-Length : 1\r\n\r\na", 400),
    (POST + b"Transfer-Encoding: gzip\r\n\r\n", 400),
    (POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400),
    (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
    (b"POST / HTTP/1.0\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    (GET + b"Host: other.example.com\r\n\r\n", 400),
    (b"GET http://other.example.com/ HTTP/1.1\r\nHost: HOST\r\n\r\n", 400),
    (b"GET / HTTP/1.1\r\n\r\n", 400),
    (b"GET / HTTP/1.1\nHost: HOST\n\n", 400),
    (b"CONNECT / HTTP/1.1\r\nHost: HOST\r\nRehome-Edge: 1 0\r\n\r\n", 501),
    (GET + b"Cookie: " + b"x" * 70000 + b"\r\n\r\n", 431),
], ids=lambda value: str(value)[-40:])
def test_a_doubtful_request_is_refused_and_never_reaches_the_app(holder, sent, status):
    before = holder.seen()
    assert holder.send(sent).startswith(b"HTTP/1.1 %d " % status)
    assert holder.seen() == before


def test_damaged_requests_never_end_the_edge(edge):
    seeds = [POST + b"Transfer-Encoding: chunked\r\n\r\n3;a=b\r\nabc\r\n0\r\nSum: 1\r\n\r\n",
             POST + b"Content-Length: 3\r\nExpect: 100-continue\r\n\r\nabc" + GET + b"\r\n",
             GET + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"]
    chance, pids = random.Random(1), edge.pids()
    for _ in range(300):
        sent = bytearray(chance.choice(seeds))
        at = chance.randrange(len(sent))
        sent[at:at + chance.randrange(4)] = chance.randbytes(chance.randrange(3))
        with edge.open(bytes(sent)) as connection:
            connection.shutdown(socket.SHUT_WR)
            if chance.random() < 0.5:
                connection.recv(1)
    assert (edge.ask()["host"], edge.pids()) == (HOST, pids)
