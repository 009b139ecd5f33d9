"""A store that is served over SSH, by a real OpenSSH."""
import json
import random
import signal
import struct
import subprocess
import time

import pytest

from harness import HOST, REHOME, SEED, snapshot, until
from sshd import Sshd
from verifying import STORE_CASES, cases_with


@pytest.fixture
def sshd(cluster):
    return Sshd(cluster)


def remote_box(cluster, sshd, name, **config):
    return cluster.box(name, store=sshd.url(cluster.store), plugins=sshd.plugins(), **config)


def test_it_passes_the_store_suite(cluster, sshd, bench):
    report = bench.verify("store-ssh", "--case", "store", "--store", sshd.url(cluster.root / "suite's store"),
                          "--config", bench.file(sshd.plugin_config()), "--allow-effects")
    assert set(STORE_CASES) <= set(cases_with("passed", report))


def test_an_app_moves_there_and_back_with_one_login_of_a_key_that_can_do_nothing_else(cluster, sshd, b):
    sshd.authorize(f'restrict,command="{REHOME} store serve {cluster.store}"')
    a = remote_box(cluster, sshd, "ie-1", region="ie").start()
    a.create()
    logins, load = sshd.logins(), cluster.load(a, b)
    for box in (b, a):
        assert cluster.verb("run", "--to", box.name)["last"]["outcome"] == "done"
    load.stop()
    assert (load.lost(a.dir()), sshd.logins()) == ([], logins)

    other = cluster.root / "other"
    stranger = cluster.box("us-1", store=sshd.url(other), plugins=sshd.plugins())
    assert f"may use only the store at {cluster.store}" in stranger.run("store", "create", status=None).stderr
    assert not other.exists()


def test_no_write_is_lost_when_the_connection_is_cut_during_moves(cluster, sshd):
    boxes = [remote_box(cluster, sshd, name, region=name[:2]).start() for name in ("ie-1", "uk-1")]
    boxes[0].create()
    load, chance, outcomes = cluster.load(*boxes), random.Random(SEED), []
    while len(outcomes) < 4 or "done" not in outcomes:
        (target, ) = (box for box in boxes if box.name != cluster.record()["holder"])
        until(
            lambda: cluster.ops.run("move", "start", HOST, "--to", target.name, status=None).returncode == 0)
        for _ in range(2):
            time.sleep(chance.random() * 0.4)
            sshd.cut()
        until(lambda: cluster.state() == "none")
        outcomes.append(cluster.record()["last"]["outcome"])
    (holder, ) = (box for box in boxes if box.name == cluster.record()["holder"])
    until(holder.serves)
    load.stop()
    assert load.lost(holder.dir()) == []


def test_a_problem_with_ssh_is_named_and_an_unknown_host_key_is_never_accepted(cluster, sshd):
    box = remote_box(cluster, sshd, "ie-1")

    def problem():
        done = box.run("box", "list", status=1)
        return done.stdout + done.stderr

    box.write_config(plugins={"store-ssh": {"config": {"remote_program": "/no/rehome"}}})
    assert "has no `rehome` command" in problem()
    (sshd.root / "known_hosts").write_text("")
    assert "Host key verification failed" in problem()
    assert (sshd.root / "known_hosts").read_text() == ""
    for url in ("ssh://-oProxyCommand=touch/srv", "ssh://me:secret@server/srv", "ssh://server"):
        box.write_config(store=url)
        assert ("an SSH login has" in problem()
                or "needs an absolute path" in problem()) and "secret" not in problem()


def test_what_a_login_script_prints_is_passed_over(cluster, sshd):
    sshd.authorize(f'command="echo Welcome; exec {REHOME} store serve {cluster.store}"')
    assert remote_box(cluster, sshd, "ie-1").json("box", "list") == []


def frame(call, kind, content=b""):
    return struct.pack(">II", len(content), call) + kind + content


def test_the_server_keeps_a_client_within_its_directory_and_stores_no_part_of_an_object(cluster):
    outside = cluster.root / "outside"
    outside.mkdir()
    (outside / "secret").write_text("not for the client")
    (cluster.store / "link").symlink_to(outside)
    before = snapshot(outside), snapshot(cluster.store)
    calls = [("store.get", {"key": "../outside/secret"}), ("store.get", {"key": "link/secret"}),
             ("store.get", {"store": f"file://{outside}", "key": "secret"}),
             ("store.remove", {"key": ".rehome-store"}), ("store.remove", {"key": "link/secret"}),
             ("runtime.start", {}), ("store.put", {"key": "../new", "condition": "always"})]

    def request(number, hook, args):
        content = {"directory": str(cluster.store), "hook": hook, "args": args, "wants_output": True}
        return frame(number, b"q", json.dumps(content).encode())

    with subprocess.Popen([REHOME, "store", "serve", cluster.store], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as server:
        assert server.stdout.read(16) == b"\nrehome store 1\n"
        for number, (hook, args) in enumerate(calls):
            server.stdin.write(request(number, hook, args) + frame(number, b"e"))
            server.stdin.flush()
            size, _, kind = struct.unpack(">IIc", server.stdout.read(9))
            assert (kind, json.loads(server.stdout.read(size))["outcome"]) == (b"r", "fail"), (hook, args)
        server.stdin.write(
            request(99, "store.put", {"key": "part", "condition": "always"}) + frame(99, b"d", b"half"))
    after = snapshot(cluster.store)
    assert (snapshot(outside),
            {name: after[name] for name in after if name in before[1] or ".incoming" not in name}) == before


def test_an_interrupted_command_says_that_the_move_goes_on(cluster, sshd, a, b):
    b.configure(app={"health": {"soak": "1h"}})
    command = remote_box(cluster, sshd, "us-1").spawn("move", "run", HOST, "--to", b.name)
    until(lambda: cluster.state() == "probing")
    command.send_signal(signal.SIGINT)
    assert "goes on" in command.communicate()[1]
