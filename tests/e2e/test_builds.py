"""Builds: an old program never opens newer data."""
import os
import signal

import pytest
from harness import HOST, fake, replace, until
from live import Live


class Shop:
    """The ledger, as programs that note their version and port in the witness's folder when they start."""
    def __init__(self, cluster):
        self.cluster, self.ops = cluster, cluster.ops
        self.key = self.ops.run("build", "keygen").stdout.strip()
        other = self.ops.run("build", "keygen", "--signing-key", cluster.root / "other.pem")
        self.other_key = other.stdout.strip()
        self.app = {"command": ["{build}"], "builds": {"trust": [self.key]}}
        self.ops.run("check")
        self.release("v1")

    def program(self, version):
        file = self.cluster.root / version
        file.write_text(f"#!/bin/sh\necho {version} $PORT >> $WITNESS/ran\n"
                        f"BUILD={version} exec /usr/bin/python3 -S {self.cluster.root}/ledger.py\n")
        return file

    def publish(self, version, by_stranger=False):
        key = ["--signing-key", self.cluster.root / "other.pem"] if by_stranger else []
        self.ops.run("build", "publish", "ledger", version, self.program(version), *key)

    def release(self, version):
        self.publish(version)
        self.ops.run("build", "promote", "ledger", version)

    def wish(self, verb, *words, **options):
        return self.ops.json("build", verb, HOST, *words, **options)

    def state(self):
        return self.ops.json("build", "list")["instances"][0]

    def request(self):
        return self.state()["request"]["status"]

    def ran(self, box):
        lines = (line.split() for line in (self.cluster.witness / "ran").read_text().splitlines())
        return [version for version, port in lines if int(port) == box.port]


def link(box):
    return box.data / "builds" / "hosts" / HOST / "current"


def await_installed(box, version):
    program = box.data / "builds/apps/ledger" / version / "ledger"
    until(lambda: os.readlink(link(box)) == str(program), version)


def restart(box):
    box.run("instance", "stop", HOST)
    box.run("instance", "start", HOST)
    return box.environment()["BUILD"]


@pytest.fixture
def shop(cluster):
    return Shop(cluster)


@pytest.fixture
def live(cluster, shop):
    return Live(cluster, app=shop.app)


@pytest.fixture
def a(live):
    return live.a


def test_a_promotion_is_installed_at_once_runs_at_the_next_start_and_the_old_build_is_then_pruned(shop, a):
    shop.release("v2")
    await_installed(a, "v2")
    assert a.environment()["BUILD"] == "v1" and (a.data / "builds/apps/ledger/v1").exists()
    assert restart(a) == "v2" and shop.state()["executed"] == "v2"
    until(lambda: not (a.data / "builds/apps/ledger/v1").exists())
    builds = shop.ops.json("build", "list", "ledger")["builds"]
    assert [(each["version"], each["channels"]) for each in builds] == [("v1", []), ("v2", ["stable"])]


def test_nothing_takes_an_instance_back_to_an_older_build_unless_an_operator_vouches_for_it(shop, a):
    shop.publish("v2")
    shop.wish("update", "v2")
    assert [restart(a), restart(a)] == ["v2", "v2"]
    for verb in ("pin", "update"):
        assert "--allow-older" in shop.wish(verb, "v1", status=3)["error"]
    shop.ops.run("build", "promote", "ledger", "v2")
    assert shop.ops.refusal("build", "promote", "ledger", "v1")["code"] == "confirmation_needed"
    shop.ops.run("build", "promote", "ledger", "v1", "--allow-older")
    await_installed(a, "v1")
    shop.wish("pin")
    assert restart(a) == "v2"
    shop.wish("unpin")
    assert restart(a) == "v1"


@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_live_link_from_an_earlier_stay_never_starts_its_old_build(cluster, shop, live, mode):
    live.run()
    shop.release("v2")
    await_installed(live.b, "v2")
    assert restart(live.b) == "v2"
    stale = os.readlink(link(live.a))
    view = cluster.verb("run", "--to", live.a.name, *mode, status=4)
    message = view["waiting"] if mode else view["last"]["reason"]
    assert f"remove {link(live.a)} on box {live.a.name}" in message
    assert os.readlink(link(live.a)) == stale and "/v1/" in stale
    link(live.a).unlink()
    until(lambda: not cluster.view()["failed"])
    cluster.verb("follow") if mode else cluster.verb("run", "--to", live.a.name)
    assert shop.ran(live.a) == ["v1", "v2"] and live.a.entries() == [1]


def test_an_instance_on_manual_updates_moves_with_its_build_while_the_channel_is_ahead(shop, live):
    shop.wish("hold")
    shop.release("v2")
    live.run()
    assert restart(live.b) == "v1" and shop.state()["manual"]
    assert shop.wish("update")["request"]["build"] is None
    await_installed(live.b, "v2")
    until(lambda: shop.state()["request"]["build"])
    assert shop.request() == "pending"
    assert restart(live.b) == "v2" and shop.request() == "done"


def test_a_promotion_in_mid_move_fails_the_release_item_and_one_before_it_does_not(cluster, shop, live):
    shop.release("v2")
    cluster.advance(live.b, "landed")
    assert shop.wish("hold", status=3)["code"] == "move_in_flight"
    shop.release("v3")
    assert "ran 'v2', and this box would run 'v3'" in cluster.await_item("release", "failed")["detail"]
    cluster.abort()
    assert shop.ran(live.b) == []


def test_a_promotion_while_a_live_move_prepares_sends_it_back(shop, live):
    live.to_preparing()
    shop.release("v2")
    live.unblock()
    assert "would run 'v2'" in live.end()["reason"] and shop.ran(live.b) == []


def test_a_health_command_gets_the_build_that_runs_and_not_the_one_that_is_installed(cluster, shop, a):
    shop.release("v2")
    await_installed(a, "v2")
    noted = cluster.witness / "probed"
    a.configure(app={"health": {"http": None, "command": ["/bin/sh", "-c", f"echo {{build}} > {noted}"]}})
    assert until(lambda: noted.exists() and noted.read_text()).endswith("/v1/ledger\n")


def test_a_promotion_during_probing_does_not_block_the_rollback(cluster, shop, live):
    live.to_probing()
    live.b.write(2)
    shop.release("v2")
    await_installed(live.b, "v2")
    cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert shop.ran(live.a) == ["v1", "v1"]


def test_a_pin_or_a_hold_that_a_rollback_could_drop_is_refused(cluster, shop, live):
    live.to_probing()
    for wish in ("pin", "hold"):
        assert cluster.ops.refusal("build", wish, HOST)["code"] == "move_in_flight"


def test_a_request_that_failed_on_the_source_stays_failed_on_a_target_that_could_stage_it(shop, live):
    live.b.configure(app={"builds": {"trust": [shop.key, shop.other_key]}})
    shop.publish("v2", by_stranger=True)
    shop.wish("update", "v2")
    live.run()
    assert restart(live.b) == "v1" and "builds.trust" in shop.state()["request"]["reason"]


def test_a_request_that_failed_on_the_target_stays_failed_after_a_dirty_return(cluster, shop, live):
    live.a.configure(app={"builds": {"trust": [shop.key, shop.other_key]}})
    shop.publish("v2", by_stranger=True)
    live.to_probing()
    live.b.write(2)
    shop.wish("update", "v2")
    until(lambda: shop.request() == "failed")
    cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert restart(live.a) == "v1" and shop.request() == "failed"


def test_a_dirty_return_runs_the_build_that_the_target_ran_whatever_the_channel_says(cluster, shop, live):
    shop.publish("v2")
    shop.ops.run("build", "promote", "ledger", "v2", "--channel", "beta")
    live.b.configure(app={"builds": {"channel": "beta"}, "health": {"soak": "1h"}})
    cluster.verb("start", "--to", live.b.name, "--allow-upgrade")
    until(live.b.serves)
    live.b.write(2)
    cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert restart(live.a) == "v2" and shop.ran(live.a) == ["v1", "v2", "v2"]


def test_a_stopped_instance_moves_with_its_state_and_can_be_pinned_before_its_first_start(shop, live):
    shop.wish("hold")
    shop.release("v2")
    live.a.run("instance", "stop", HOST)
    live.cluster.move(live.b)
    assert shop.wish("pin")["pin"] == "v1"
    live.b.run("instance", "start", HOST)
    assert shop.ran(live.b) == ["v1"]


def test_a_build_state_write_in_doubt_or_a_plugin_that_did_not_start_refuses_the_exec(cluster, shop, a):
    a.run("instance", "stop", HOST)
    with a.blocked_at("builds.before_exec/store.put/build-states"):
        assert "cannot be written" in a.run("instance", "start", HOST, status=1).stderr
        a.configure(plugins={"builds": {"library": fake("failing-start")}})
    assert "plugin builds" in a.run("instance", "start", HOST, status=1).stderr
    assert shop.ran(a) == ["v1"]


def test_in_a_store_outage_only_the_build_that_last_ran_restarts(cluster, shop, a):
    shop.release("v2")
    await_installed(a, "v2")
    pid = a.json("instance", "show", HOST)["pid"]
    cluster.store.rename(cluster.root / "away")
    os.kill(pid, signal.SIGKILL)
    assert until(lambda: shop.ran(a)[1:]) == ["v1"]


@pytest.mark.parametrize("point", ["builds.staged", "builds.link", "builds.decision",
                                   "builds.before_exec/store.put/build-states",
                                   "builds.before_exec/registry.set_build_copy"])
def test_a_target_that_crashes_on_the_way_to_its_first_start_still_runs_the_sealed_build(shop, live, point):
    shop.wish("hold")
    shop.release("v2")
    replace(live.b.faults / "kill", f"{point} 1")
    live.start()
    assert live.b.agent.wait() == -signal.SIGKILL
    live.b.start()
    live.assert_only(live.b, [1])
    assert shop.ran(live.b) == ["v1"]


def test_bad_input_to_the_build_commands_is_named(cluster, shop):
    def error(*words, status):
        return shop.ops.json("build", *words, status=status)["error"]

    shop.publish("v1")
    assert "other bytes" in error("publish", "ledger", "v1", shop.program("v2"), status=3)
    assert "not a regular file" in error("publish", "ledger", "v2", cluster.root, status=2)
    assert "not a valid version" in error("publish", "ledger", "../v2", shop.program("v2"), status=2)
    assert "not an Ed25519" in error("publish", "ledger", "v2", __file__, "--signing-key", cluster.key,
                                     status=2)
    assert "not published" in error("promote", "ledger", "v2", status=3)
    assert len(list(cluster.store.glob("programs/ledger/*/*/*"))) == 1
    for app, words in [({"command": ["{build}"]}, "no 'builds'"),
                       ({"builds": shop.app["builds"]}, "does not use"),
                       ({**shop.app, "builds": {"trust": ["AAAA"]}}, "expected a public key")]:
        assert words in cluster.box(f"box-{len(cluster.boxes)}", app=app).run("check", status=2).stderr


@pytest.fixture
def from_the_system(cluster):
    made = Live(cluster, app={"version": ["/bin/echo", "1.0"]})
    made.b.configure(app={"version": ["/bin/echo", "2.0"]})
    return made


def test_an_offline_move_compares_the_systems_programs_before_it_stops_the_app(cluster, from_the_system):
    a, b = from_the_system.a, from_the_system.b
    pid = a.json("instance", "show", HOST)["pid"]
    assert "runs '1.0', and box uk-1 would run '2.0'" in cluster.move(b, status=4)["waiting"]
    cluster.abort()
    assert a.json("instance", "show", HOST)["pid"] == pid
    last = cluster.verb("run", "--to", b.name, "--offline", "--allow-upgrade")["last"]
    assert last["upgrade"].startswith("from '1.0' to '2.0', as ") and cluster.record()["last"] == last


def test_the_old_program_does_not_open_what_a_rolled_back_upgrade_wrote(cluster, from_the_system):
    live = from_the_system
    live.b.configure(app={"health": {"soak": "1h"}})
    cluster.verb("start", "--to", live.b.name, "--allow-upgrade")
    until(live.b.serves)
    live.b.write(2)
    assert "'2.0'" in cluster.verb("abort")["upgrade"]
    assert "install the same build" in live.await_stuck() and not live.a.serves()
    live.a.configure(app={"version": ["/bin/echo", "2.0"]})
    live.resolve("retry")
    live.assert_only(live.a, [1, 2])


def test_a_source_whose_program_has_changed_meanwhile_does_not_open_the_returned_writes(cluster):
    live = Live(cluster, app={"version": ["/bin/echo", "2.0"]})
    live.to_probing()
    live.b.write(2)
    live.a.configure(app={"version": ["/bin/echo", "1.0"]})
    cluster.verb("abort")
    assert "would open them with '1.0'" in live.await_stuck() and not live.a.serves()
