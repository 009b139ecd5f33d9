"""SIGHUP, and bundled plugins replaced from YAML alone."""
import hashlib
import signal
from pathlib import Path

import pytest

from harness import HOST, LANDING_ITEMS, fake, read_json, until

STAND_IN = {"stand-in": {"library": fake("stand-in")}}


def test_a_role_that_is_disarmed_in_mid_move_waits_with_one_notice_until_sighup_arms_it(cluster, a, b):
    pid = b.agent.pid
    move = cluster.advance(b, "sealed")["id"]
    b.rewire(hooks={"archive.apply": "off"})
    assert "landing" not in next(box for box in b.json("box", "list") if box["box"] == b.name)["roles"]
    cluster.verb("flip")
    until(lambda: "archive.apply" in cluster.view()["waiting"])
    cluster.await_passes(b, "target")
    assert b.log().count(f"{HOST}: the role landing is not armed") == 1
    b.rewire(hooks=None)
    cluster.advance(b, "landed")

    wirings = read_json(b.data / "journals" / HOST / f"{move}.wiring.json")["wirings"]
    assert [each["hooks"].get("archive.apply") for each in wirings] == ["archive", None, "archive"]
    landing = wirings[0]["plugins"]["landing"]
    assert landing["sha256"] == hashlib.sha256(Path(landing["library"]).read_bytes()).hexdigest()
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.agent.pid == pid and b.serves()
    kept = b.data / "wirings" / f"{HOST}.json"
    assert until(lambda: kept.exists() and read_json(kept))["wirings"] == wirings


@pytest.mark.parametrize("changes, words", [
    ({"hooks": {"landing": "off", "regoin": "x"}}, "unknown hook"),
    ({"hooks": {"landing": "off"}, "plugins": {"x": {"library": fake("failing-start")}}}, "failed to start"),
    ({"hooks": {"landing": "off"}, "data_dir": "elsewhere"}, "data_dir has changed"),
    ({"hooks": {"store": "off"}}, "cannot work with store.get off"),
    ({"app": {"command": ["/nope"]}}, "/nope is not installed"),
    ({"plugins": {"x": {"library": "./half.so", "isolation": "none"}}}, "cut short"),
    (None, "rehome.yaml"),
])
def test_a_bad_config_on_sighup_changes_nothing(cluster, a, b, changes, words):
    (b.root / "half.so").write_bytes(Path(fake("recorder")).read_bytes()[:5000])
    if changes:
        b.write_config(**changes)
    else:
        b.file.unlink()
    for attempt in (1, 2):
        b.agent.send_signal(signal.SIGHUP)
        until(lambda: f"reload {attempt} changed nothing" in b.log())
    assert words in b.log()
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"


@pytest.mark.parametrize("side, role", [("a", "sealer"), ("b", "rollback")])
def test_the_cut_waits_for_a_role_that_was_disarmed_while_the_move_prepared(live, side, role):
    live.to_preparing()
    getattr(live, side).rewire(hooks={role: "off"})
    live.unblock()
    live.cluster.await_passes(live.a, "source", 3)
    assert f"the role {role} is not armed" in live.cluster.view()["waiting"] and live.a.serves()
    getattr(live, side).rewire(hooks={role: None})
    live.assert_only(live.b, [1])


def test_a_reload_frees_a_page_from_a_pager_that_hangs(live):
    began = live.a.root / "began"
    hang = {"exec": ["/bin/sh", "-c", f"touch {began}; exec sleep 3600"], "timeout": "1h"}
    live.a.rewire(hooks={"page": hang})
    live.a.run("instance", "stop", HOST)
    (live.a.home() / "marker.json").unlink()
    live.a.run("instance", "start", HOST, status=1)
    until(began.exists)
    live.a.rewire(hooks={"page": "recorder"})
    until(lambda: live.pages("start-check"))


def test_sighup_takes_up_apps_and_deadlines_and_keeps_what_unchanged_plugins_have_in_mind(live):
    live.b.rewire(app={"env": {"MODE": "other"}})
    assert "MODE" in live.run(status=4)["last"]["reason"]
    live.b.rewire(app={"env": {"MODE": None}})
    live.to_preparing()

    def followers():
        children = Path(f"/proc/{live.a.agent.pid}/task").glob("*/children")
        pids = [pid for each in children for pid in each.read_text().split()]
        return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "wal-follower\n"]

    live.a.rewire(hooks={"before_cut": {"exec": ["/bin/sh", "-c", f"touch {live.a.root}/asked; exit 75"]}})
    until((live.a.root / "asked").exists)
    before = followers()
    live.a.rewire(log_level="debug")
    live.cluster.await_passes(live.a, "source")
    assert followers() == before != []
    live.b.rewire(moves={"deadlines": {"preparing": "1ms"}})
    assert "moves.deadlines.preparing" in live.end()["reason"]


@pytest.mark.parametrize("hook, side", [("sealer", "a"), ("archive.send", "a"), ("landing", "b")])
def test_a_fake_takes_the_place_of_a_bundled_plugin_until_it_is_unwired(live, hook, side):
    box = getattr(live, side)
    # As a group's name, `landing` would take the items too, which a rollback needs.
    items = {f"landing.{item}": "landing" for item in LANDING_ITEMS} if hook == "landing" else {}
    box.rewire(plugins=STAND_IN, hooks={hook: "stand-in", **items})
    live.start()
    until(lambda: f"the stand-in serves {hook}" in live.cluster.view()["waiting"])
    box.rewire(hooks={hook: None})
    live.assert_only(live.b, [1])


def test_an_item_that_a_reload_gives_to_another_plugin_gets_the_whole_request(live):
    live.to_preparing()
    live.b.recording("landing.timers").rewire()
    first = until(lambda: live.b.heard("landing.timers"))[0]
    assert first["ahead"] and first["seal"]["host"] == HOST


def test_a_fake_rollback_and_a_fake_pager_are_used(live):
    live.to_probing()
    live.b.rewire(plugins=STAND_IN, hooks={"rollback": "stand-in"})
    live.cluster.verb("abort")
    until(lambda: "the stand-in serves rollback" in live.cluster.view()["waiting"])
    live.b.rewire(hooks={"rollback": None})
    live.assert_only(live.a, [1])
    assert "rolled back" in until(lambda: live.pages("rolled-back"))[0]["subject"]
