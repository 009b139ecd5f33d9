"""Manifest items from YAML."""
import os
from pathlib import Path

import pytest

from harness import HOST, fake, until

SCRIPT = str(Path(__file__).parents[2] / "config" / "examples" / "certificate.sh")
PEM = "-----BEGIN PRIVATE KEY-----\nMIIsecretsecret\n-----END PRIVATE KEY-----\n"


def pem(box):
    return box.root / "tls" / f"{HOST}.pem"


def declare(box, **changes):
    halves = {half: {"exec": [SCRIPT, half, str(pem(box).parent)]} for half in ("seal", "land")}
    box.rewire(items={"certificate": {**halves, **changes}})


@pytest.fixture
def declared(a, b):
    pem(a).parent.mkdir()
    pem(a).write_text(PEM)
    for box in (a, b):
        declare(box)


def test_the_example_carries_a_certificate_in_secret_and_leaves_a_right_one_alone(cluster, a, b, declared):
    cluster.advance(b, "landed")
    assert cluster.item("certificate")["status"] == "ok" and pem(b).read_text() == PEM
    stored = b"".join(path.read_bytes() for path in cluster.store.rglob("*.age"))
    assert b"secretsecret" not in stored and "secretsecret" not in a.log() + b.log()
    cluster.verb("follow")

    inode = pem(a).stat().st_ino
    cluster.verb("run", "--to", a.name)
    assert pem(a).stat().st_ino == inode
    pem(a).write_bytes(b"\x30\x82\xff\x00")
    cluster.verb("run", "--to", b.name)
    assert pem(b).read_bytes() == b"\x30\x82\xff\x00" and Path(f"{pem(b)}.~1~").read_text() == PEM


def test_a_plugin_can_be_both_halves_and_carries_any_bytes(cluster, a, b):
    (a.root / "kept").write_bytes(data := os.urandom(5000))
    for box in (a, b):
        plugin = {"library": fake("stand-in"), "config": {"file": str(box.root / "kept")}}
        item = {"seal": "halves", "land": "halves", "apps": ["ledger"]}
        box.rewire(plugins={"halves": plugin}, items={"blob": item})
    cluster.verb("run", "--to", b.name)
    assert (b.root / "kept").read_bytes() == data


def test_a_landing_half_that_does_nothing_fails_the_item_and_shuts_the_gate(cluster, a, b, declared):
    pem(b).parent.mkdir()
    pem(b).write_text("another")
    declare(b, land={"exec": ["true"]})
    cluster.move(b, status=4)
    assert "does not give what it gave" in cluster.await_item("certificate", "failed")["detail"]
    declare(b)
    cluster.await_item("certificate", "ok")
    cluster.advance(b, "landed")
    declare(b, land={"exec": ["true"]})
    cluster.await_passes(b, "target")
    pem(b).write_text("changed")
    until(lambda: "certificate" in cluster.view()["waiting"])
    assert cluster.verb("open", status=3)["code"] == "items_not_ok"
    declare(b, land={"stub": "ok", "exec": None})
    cluster.await_item("certificate", "stubbed")


@pytest.mark.parametrize("spoil, words", [
    (lambda a, b: a.rewire(items=None), "box ie-1 does not declare this item"),
    (lambda a, b: b.rewire(items=None), "box uk-1 does not declare this item"),
    (lambda a, b: pem(a).unlink(), "item certificate: the script of item.seal exited with status 1"),
    (lambda a, b: pem(a).write_bytes(b"x" * (2**20 + 1)), "more than the 1.0 MiB"),
])
def test_an_item_that_cannot_be_carried_is_found_before_a_live_cut(cluster, a, b, declared, spoil, words):
    spoil(a, b)
    last = cluster.verb("run", "--to", b.name, status=4)["last"]
    assert words in last["reason"] and last["pause_ms"] is None


def test_a_wrong_item_is_a_problem_of_the_config(cluster):
    box = cluster.box("a", hooks={"item.seal": "off"},
                      items={"db": {"seal": "off", "land": {"stub": "ok"}}, "x": {"apps": ["leger"]}})
    problems = box.run("check", status=2).stderr
    for words in ("item of this name", "one plugin's name", "'ledger'", "items.x.land", "under 'items'"):
        assert words in problems
