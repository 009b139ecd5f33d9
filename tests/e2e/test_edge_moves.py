"""Clients that never retry, behind real Caddy and nginx on the first box, while their app goes back and
forth.
"""
import collections
import hashlib
import os
import random
import ssl
import threading
import time

import pytest

from edges import Caddy, Edge, Nginx, receive_until
from harness import HOST, SEED, THOROUGH, until
from writes import Writes

fronts = pytest.mark.parametrize("kind", [Caddy, Nginx])


@fronts
@pytest.mark.every_case
def test_the_example_passes_the_clients_address_and_streams_through_two_edges(cluster, kind):
    a, b = Edge(cluster, "ie-1").start(), Edge(cluster, "uk-1").start()
    b.create()
    until(lambda: a.ask("/healthz") == 200)
    front = kind(cluster, a)
    claims = dict.fromkeys(["X-Forwarded-For", "X-Real-IP", "Forwarded"], "192.0.2.1")
    headers = dict(front.ask(**claims)["headers"])
    assert "192.0.2.1" not in headers.values()
    assert front.ask(f"/.rehome/ask?domain={HOST}", host="other.example.com") != 200
    assert (headers["x-forwarded-for"], headers["x-forwarded-proto"]) == ("127.0.0.9", "https")
    with front.open(b"GET /events HTTP/1.1\r\nHost: HOST\r\n\r\n") as events:
        receive_until(events, b"first")
    with front.open(b"GET /upgrade HTTP/1.1\r\nHost: HOST\r\nConnection: Upgrade\r\n"
                    b"Upgrade: websocket\r\n\r\n") as websocket:
        assert b" 101 " in receive_until(websocket, b"\r\n\r\n")
        websocket.sendall(b"echo")
        receive_until(websocket, b"echo")
    if kind is Caddy:
        with pytest.raises(ssl.SSLError):
            front.open(host="unknown.example.com")


def upload(front, number, has_begun, outcomes):
    """16 MiB, over about a second."""
    piece, count = os.urandom(1 << 18), 64

    def pieces():
        for _ in range(count):
            yield piece
            has_begun.set()
            time.sleep(1 / count)

    answer = front.ask(f"/upload/{number}", "PUT", pieces(), **{"Content-Length": str(len(piece) * count)})
    outcomes.append(answer if isinstance(answer, int) else answer["sha256"] ==
                    hashlib.sha256(piece * count).hexdigest())


def take_turn(cluster, load, source, target, plan, chance):
    """One move, in which an agent is killed at a random moment. Returns the outcome."""
    target.box.rewire(app={"health": {"soak": "1h" if plan == "rollback" else "0s"}})
    until(
        lambda: cluster.ops.run("move", "start", HOST, "--to", target.box.name, status=None).returncode == 0)
    time.sleep(chance.random() * 0.6)
    victim = chance.choice([source, target]).box
    victim.kill()
    victim.start()
    if plan == "rollback":
        until(lambda: cluster.state() in ("probing", "none"))
        load.await_more()
    if plan != "move":
        cluster.ops.run("move", "abort", HOST, status=None)
    until(lambda: cluster.state() == "none")
    return cluster.record()["last"]["outcome"]


@fronts
@pytest.mark.long
def test_moves_aborts_and_rollbacks_fail_no_request_while_agents_are_killed(cluster, kind, record_property):
    edges = {name: Edge(cluster, name).start() for name in ("ie-1", "uk-1")}
    edges["ie-1"].create()
    front, chance = kind(cluster, edges["ie-1"]), random.Random(SEED)
    plans = ["move", "rollback", "move", "abort"] * (5 if THOROUGH else 1)
    outcomes, uploads = collections.Counter(), []
    with Writes([front]) as load:
        while sum(outcomes.values()) < len(plans) or not (outcomes["done"] and outcomes["rolled_back"]):
            number, has_begun = sum(outcomes.values()), threading.Event()
            uploader = threading.Thread(target=upload, args=(front, number, has_begun, uploads), daemon=True)
            uploader.start()
            has_begun.wait()
            source, target = sorted(edges.values(),
                                    key=lambda edge: edge.box.name != cluster.record()["holder"])
            outcomes[take_turn(cluster, load, source, target, plans[number % len(plans)], chance)] += 1
            uploader.join()
            load.await_more()
            assert (load.failures, uploads) == ([], [True] * (number + 1))
    sent = [f"/write/{n}" for n, _, _ in load.acked] + [f"/upload/{n}" for n in range(len(uploads))]
    assert sorted(edges[cluster.record()["holder"]].seen()) == sorted(sent)
    record_property("figure", f"behind {kind.__name__}: {dict(outcomes)}, {len(sent)} requests, none failed, "
                              f"the slowest took {load.pause():.1f} s")
