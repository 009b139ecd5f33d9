"""Stubs: what each may skip, where it shows, and the moves that it refuses."""
import os
import subprocess

import pytest

from harness import HOST, REHOME, until
from standby import power_off, relocate, replicate

OK, WAIT, FAIL = ({"stub": answer} for answer in ("ok", "wait", "fail"))
SCHEDULE = {hook: OK for hook in ("landing.timers", "landing.next-due", "landing.replication")}
REAL_ITEM = {"seal": {"exec": ["echo", "real"]}, "land": {"exec": ["true"]}}


def named(stubs):
    return [(stub["box"], stub["hook"], stub["answer"]) for stub in stubs]


def add_timer(box):
    box.run("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/it's?a=$b&c")
    box.run("timer", "add", HOST, "leap", "--cron", "0 0 29 2 *", "--tz", "Asia/Tokyo", "--post",
            "/timer/leap")
    return timers(box)


def timers(box):
    return [{**timer, "next_due": None} for timer in box.json("timer", "list", HOST)]


def restore(last):
    (script, ) = [each["path"] for each in last["left"] if "restore" in each["reason"]]
    subprocess.run(["sh", script], check=True, env={"PATH": f"{REHOME.parent}:{os.defpath}"})


def refusal(cluster, target, *options):
    refused = cluster.verb("start", "--to", target.name, *options, status=3)
    assert refused["code"] == "not_armed" and cluster.state() == "none"
    return refused["error"]


@pytest.mark.parametrize("options", [[], ["--offline"]], ids=["live", "offline"])
def test_timers_and_a_standby_setting_that_stubs_skipped_can_be_restored(cluster, a, b, options):
    before = add_timer(a)
    replicate(a, "1h")
    b.rewire(hooks=SCHEDULE)
    last = cluster.verb("run", "--to", b.name, *options)["last"]
    assert last["outcome"] == "done" and timers(b) == []
    restore(last)
    assert timers(b) == before
    assert b.registry("SELECT replication, next_due > 0 FROM instances") == [(3600_000, 1)]


def test_timers_that_a_stub_kept_out_of_a_relocation_can_be_restored(cluster, a, b):
    before = add_timer(a)
    replicate(a, "1h")
    power_off(a)
    b.rewire(hooks={"landing.timers": OK})
    restore(relocate(cluster)["last"])
    assert timers(b) == before


def test_a_rollback_from_a_target_that_skipped_the_timers_leaves_the_sources_own(live):
    before = add_timer(live.a)
    row = live.a.registry("SELECT next_due FROM instances")
    live.b.rewire(hooks={"landing.timers": OK})
    live.to_probing()
    live.b.write(2)
    added = live.b.json("timer", "add", HOST, "new", "--every", "1h", "--post", "/new", status=None)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert timers(live.a) == before and live.a.registry("SELECT next_due FROM instances") == row
    assert added["code"] == "move_in_flight"


@pytest.mark.parametrize("hook", [
    "landing.key-adoption", "landing.config", "runtime.environment", "settings.render", "settings.change",
    "registry.timers", "registry.load_timers", "registry.put_timer", "registry.set_replication"
])
def test_a_stub_that_would_lose_the_key_the_settings_or_the_timers_needs_permission(cluster, hook):
    box = cluster.box("a", hooks={hook: OK})
    assert "allow_unsafe_stubs" in box.run("check", status=2).stderr
    box.configure(allow_unsafe_stubs=True)
    assert "can lose data" in box.run("check").stdout


def test_stubbed_checks_are_shown_everywhere_and_the_instance_key_still_moves(cluster, a, b):
    key = a.environment()["REHOME_INSTANCE_KEY"]
    a.rewire(hooks={"runtime.outside_databases": OK, "runtime.check": OK})
    b.rewire(hooks={"landing.env": OK, "landing.env-pin": OK})
    on_a = [(a.name, "runtime.outside_databases", "ok"), (a.name, "runtime.check", "ok")]
    on_b = [(b.name, "landing.env", "ok"), (b.name, "landing.env-pin", "ok")]
    line = f"stub on {b.name}: landing.env-pin answers ok (the check of the launch environment is skipped)"
    dry_run = ("move", "run", HOST, "--to", b.name, "--dry-run")
    drain = ("box", "drain", a.name, "--to", b.name, "--dry-run")

    assert named(b.json("check")["stubs"]) == on_b
    assert [named(box["stubs"]) for box in b.json("box", "list")] == [on_a, on_b]
    assert named(b.json(*dry_run)["stubs"]) == on_a + on_b
    for command in [("check", ), ("box", "list"), dry_run, drain]:
        assert line in b.run(*command).stdout
    assert named(cluster.advance(b, "stopping")["stubs"]) == on_a + on_b
    assert line in b.run("move", "status", HOST).stdout and line in b.run("move", "follow", HOST).stdout
    assert named(cluster.view()["last"]["stubs"]) == on_a + on_b
    assert b.environment()["REHOME_INSTANCE_KEY"] == key


def test_the_last_move_records_a_stub_that_was_wired_for_only_a_part_of_it(cluster, a, b):
    cluster.advance(b, "sealed")
    b.rewire(hooks={"landing.env-pin": OK})
    cluster.advance(b, "landed")
    b.rewire(hooks=None)
    cluster.await_item("env-pin", "ok")
    assert named(cluster.verb("follow")["last"]["stubs"]) == [(b.name, "landing.env-pin", "ok")]


def test_a_role_that_is_stubbed_to_wait_is_not_armed(cluster, a, b):
    b.rewire(hooks={"landing": WAIT})
    assert "landing to wait" in refusal(cluster, b, "--offline")
    assert b.json("check", status=2)["roles"]["landing"] == {
        "armed": False, "missing": ["landing (stubbed to wait)"]
    }
    assert "landing" not in b.json("box", "list")[1]["roles"] and a.serves()


def test_a_stub_that_stalls_any_step_on_either_box_refuses_both_kinds_of_move(cluster, a, b):
    for box, hook, stub in [(a, "sealer", FAIL), (a, "replica.send", WAIT), (a, "route.pause", WAIT),
                            (a, "runtime.stop", FAIL), (b, "landing.timers", WAIT), (b, "before_start", FAIL),
                            (b, "registry.set_next_due", FAIL), (b, "runtime.probe", WAIT),
                            (b, "runtime.check", WAIT)]:
        box.rewire(hooks={hook: stub})
        for options in ([], ["--offline"]):
            assert f"box {box.name} has stubbed {hook} to {stub['stub']}" in refusal(cluster, b, *options)
        box.rewire(hooks=None)


def test_a_stub_that_stalls_only_a_rollback_or_other_apps_leaves_the_rest_alone(cluster, a, b):
    a.rewire(hooks={"landing.db": FAIL, "page": WAIT})
    b.rewire(hooks={"builds.expect": FAIL, "replica.send": FAIL})
    assert "could not roll back" in refusal(cluster, b)
    assert cluster.move(b)["last"]["outcome"] == "done"


@pytest.mark.parametrize("side, hook", [("a", "replica.checkpoint"), ("b", "before_start"), ("b", "landing")])
def test_a_live_move_goes_back_when_a_reload_wires_a_stalling_stub(live, side, hook):
    live.to_preparing()
    getattr(live, side).rewire(hooks={hook: WAIT})
    live.unblock()
    until(lambda: live.cluster.state() != "preparing")
    assert "cut" not in [event["step"] for event in live.cluster.verb("log")]
    last = live.end()
    assert last["outcome"] == "aborted" and f"{hook} to wait" in last["reason"] and live.a.serves()
    assert (getattr(live, side).name, hook, "wait") in named(last["stubs"])


def test_an_offline_move_does_not_stop_the_app_for_a_stub_that_was_wired_after_its_start(cluster, a, b):
    a.rewire(hooks={"before_cut": {"exec": ["/bin/sh", "-c", "exit 75"]}})
    cluster.verb("start", "--to", b.name, "--offline")
    b.rewire(hooks={"landing.files": FAIL})
    a.rewire(hooks=None)
    until(lambda: cluster.view()["failed"] or not a.serves())
    assert a.serves() and "landing.files to fail" in cluster.view()["waiting"]
    b.rewire(hooks=None)
    until(lambda: not cluster.view()["failed"])
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_nameless_build_is_stubbed_on_both_boxes_or_refused(cluster, a, b):
    for box in (a, b):
        box.rewire(app={"version": ["echo", "1.0"]})
    b.rewire(hooks={"runtime.version": OK})
    assert "runtime.version to ok" in refusal(cluster, b, "--offline")
    a.rewire(hooks={"runtime.version": OK})
    assert cluster.move(b)["last"]["outcome"] == "done"


def test_a_stubbed_item_never_overwrites_the_targets_own(cluster, a, b):
    alone = cluster.box("alone", items={"cert": {**REAL_ITEM, "seal": OK}})
    assert "allow_unsafe_stubs" in alone.run("check", status=2).stderr
    a.rewire(items={"cert": {"seal": OK, "land": OK}})
    b.rewire(items={"cert": REAL_ITEM})
    assert "would overwrite its own" in refusal(cluster, b, "--offline")
    b.rewire(items={"cert": {"land": {"exec": None, **FAIL}}})
    blockers = cluster.verb("run", "--to", b.name, "--dry-run", status=3)["blockers"]
    assert any("item.land of cert to fail" in blocker["error"] for blocker in blockers)
    b.rewire(items={"cert": {"land": OK}})
    stubs = cluster.move(b)["last"]["stubs"]
    assert [(stub["item"], "stays on the source" in stub["effect"]) for stub in stubs] == [("cert", True)] * 3


def test_a_dry_run_lists_other_outside_paths_and_is_blocked_when_it_cannot_find_them_out(cluster, a, b):
    def dry_run(stub, **keywords):
        a.write_config(hooks={"runtime.outside_databases": None})
        a.rewire(hooks={"runtime.outside_databases": stub})
        return a.json("move", "run", HOST, "--to", b.name, "--dry-run", **keywords)

    uploads = {"path": "/srv/uploads", "evidence": "the app writes to it"}
    assert dry_run({**OK, "result": {"others": [uploads]}})["left"] == [{
        "box": a.name, "path": "/srv/uploads", "reason": "the app writes to it"
    }]
    (blocker, ) = dry_run({**OK, "result": {"paths": ["/srv/x.db"]}}, status=3)["blockers"]
    assert "the app uses the database /srv/x.db, outside its directory" in blocker["error"]
    stalled, blocker = dry_run(WAIT, status=3)["blockers"]
    assert stalled["code"] == "not_armed" and "cannot be found out" in blocker["error"]
    assert dry_run("off")["ok"]
