"""An app comes back whatever else is wrong: with its neighbours, the store or data_dir."""
import os
import shutil

import pytest

from harness import HOST, matching, read_json, replace, until
from outages import (add_unhealthy_instances, box_with_small_data_dir, crash, fill, launch_agent, reboot,
                     store_unmounted)
from standby import power_off, relocate, replicate

REFUSAL = "see `rehome instance force-start"


def start_and_await_refusal(box):
    box.write_config(moves={"deadlines": {"outage": "100ms"}})
    box.start()
    until(lambda: REFUSAL in box.log())
    assert not box.serves()


def rebuild(box, *options):
    return {line["host"]: line["result"] for line in box.json("instance", "rebuild-records", *options)}


def test_an_app_is_restarted_beside_forty_that_never_become_healthy(cluster, a):
    add_unhealthy_instances(a, 40, timeout="1h")
    crash(a)
    until(a.serves)
    assert a.json("instance", "stop", HOST)["running"] is False


@pytest.mark.parametrize("mishap", ["crash", "crash and a new agent", "reboot"])
def test_an_app_comes_back_while_the_store_hangs(s3, minio, mishap):
    cluster = s3(minio, proxy={}, timeout="1h")
    a = cluster.box("a", hooks={"store": {"plugin": "store-s3", "timeout": "1h"}}).start()
    a.create()
    cluster.proxy.down = "silent"
    if mishap == "reboot":
        reboot(a)
    else:
        if mishap != "crash":
            a.kill()
        crash(a)
    if not a.agent:
        launch_agent(a)
    until(a.serves)
    crash(a)
    until(a.serves)


def test_an_app_is_restarted_while_only_the_data_store_is_away(cluster):
    a = cluster.box("a", data_store=f"file://{cluster.root}/bulk").start()
    a.create()
    (cluster.root / "bulk").rename(cluster.root / "unmounted")
    crash(a)
    until(a.serves)


def test_an_app_on_its_own_volume_comes_back_while_data_dir_is_full(cluster):
    a = box_with_small_data_dir(cluster, cluster.box("a")).start()
    a.create()
    fill(a.data)
    crash(a)
    until(a.serves)
    (a.data / "filler").unlink()
    reboot(a)
    fill(a.data)
    a.start()
    until(a.serves)
    a.write(1)


@pytest.mark.parametrize("has_moved", [False, True])
def test_after_a_reboot_with_no_store_an_app_starts_if_no_other_box_can_have_it(cluster, a, b, has_moved):
    box = b if has_moved else a
    if has_moved:
        cluster.move(b)
        until(lambda: read_json(b.home() / "marker.json")["had_standby"] is False)
        until(lambda: not matching(b.data, "journals/*/*"))
    reboot(box)
    with store_unmounted(cluster):
        box.start()
        until(box.serves)
        box.run("guard", HOST)
    until(lambda: "earlier" not in read_json(box.home() / "marker.json")["checked_in_boot"])
    assert box.entries() == [1]


def test_a_stopped_instance_stays_stopped_with_no_store(cluster, a):
    a.run("instance", "stop", HOST)
    a.kill()
    with store_unmounted(cluster):
        a.start()
        until(lambda: f"warning: {HOST}:" in a.log())
        assert not a.serves() and a.refusal("guard", HOST)["code"] == "may_not_start"


def test_a_relocated_instance_does_not_start_on_its_old_box_with_no_store(cluster, a, b):
    replicate(a)
    reboot(a)
    relocate(cluster)
    with store_unmounted(cluster):
        start_and_await_refusal(a)
    until(lambda: a.parked("data/app.db"))


def test_an_instance_that_has_had_a_standby_copy_starts_only_by_force(cluster, a):
    replicate(a)
    until(lambda: read_json(a.home() / "marker.json")["had_standby"])
    a.run("instance", "replicate", HOST, "--off")
    assert a.refusal("instance", "force-start", HOST, "--yes")["code"] == "wrong_state"
    reboot(a)
    with store_unmounted(cluster):
        start_and_await_refusal(a)
        assert a.refusal("instance", "force-start", HOST)["code"] == "confirmation_needed" and not a.serves()
        a.run("instance", "force-start", HOST, "--yes")
        until(a.serves)
        crash(a)
        until(a.serves)


def test_a_source_that_is_started_by_force_keeps_its_writes_when_the_move_is_aborted(cluster, a, b):
    cluster.advance(b, "landed")
    reboot(a)
    with store_unmounted(cluster):
        a.start()
        assert "not arrived" in b.refusal("instance", "force-start", HOST, "--yes")["error"]
        a.run("instance", "force-start", HOST, "--yes")
        until(a.serves)
        a.write(2)
    until(lambda: cluster.view()["failed"])
    cluster.abort()
    until(a.serves)
    assert a.entries() == [1, 2]


def test_the_records_and_settings_are_rebuilt_from_the_boxes_when_the_store_is_lost(cluster, a, b):
    a.run("setting", "set", HOST, "COLOUR=it's green")
    cluster.move(b)
    a.create("--stopped", host="idle.example.com")
    until(lambda: read_json(b.home() / "marker.json")["had_standby"] is False)
    until(lambda: not matching(b.data, "journals/*/*"))
    before = cluster.record()
    assert b.refusal("instance", "rebuild-records", "--yes")["code"] == "box_in_use"
    a.stop(), b.stop()
    shutil.rmtree(cluster.store)

    assert rebuild(b) == {HOST: "due"} and not cluster.store.exists()
    assert rebuild(b, "--yes") == {HOST: "written"} and rebuild(b, "--yes") == {HOST: "present"}
    assert rebuild(a, "--yes") == {"idle.example.com": "written"}
    for key in ("holder", "generation", "incarnation", "wish"):
        assert cluster.record()[key] == before[key]
    assert cluster.record("idle.example.com")["wish"] == "stopped"
    a.start(), b.start()
    a.run("instance", "delete", "idle.example.com")
    cluster.move(a)
    assert a.entries() == [1] and a.environment()["COLOUR"] == "it's green"


def test_an_instance_that_was_moving_when_the_store_was_lost_has_to_be_claimed(cluster, a, b):
    cluster.advance(b, "landed")
    a.stop(), b.stop()
    shutil.rmtree(cluster.store)
    assert rebuild(b, "--yes", "--claim", HOST) == {HOST: "unusable"}
    assert rebuild(a, "--yes") == {HOST: "doubtful"}
    assert rebuild(a, "--yes", "--claim", HOST) == {HOST: "written"}
    a.start(), b.start()
    until(a.serves)
    a.write(2)
    until(lambda: b.registry("SELECT * FROM instances") == [])
    until(lambda: cluster.verb("run", "--to", b.name, "--offline", "--dry-run", status=None)["ok"])
    cluster.move(b)
    assert b.entries() == [1, 2]


def test_a_stale_copy_on_a_relocated_box_is_not_taken_for_the_instance(cluster, a, b):
    replicate(a)
    power_off(a)
    relocate(cluster)
    b.stop()
    shutil.rmtree(cluster.store)
    assert rebuild(a, "--yes") == {HOST: "doubtful"}
    assert rebuild(b, "--yes", "--claim", HOST) == {HOST: "written"}
    a.start(), b.start()
    until(lambda: a.parked("data/app.db"))
    assert b.serves() and not a.serves()


def test_a_move_that_a_reboot_and_the_store_hold_up_pages_until_it_goes_on(live):
    live.to_probing()
    reboot(live.b)
    with store_unmounted(live.cluster):
        live.b.write_config(moves={"deadlines": {"outage": "100ms"}})
        live.b.start()
        assert "the app is down on box uk-1" in until(lambda: live.pages("move-blocked"))[0]["subject"]
    until(lambda: live.pages("move-blocked", firing=False))


def test_a_store_that_goes_after_the_seal_pages_until_it_is_back(live):
    live.a.configure(moves={"deadlines": {"outage": "100ms"}})
    live.to_landing()
    with store_unmounted(live.cluster):
        assert "the app is down on box ie-1" in until(lambda: live.pages("move-blocked"))[0]["subject"]
    live.b.start()
    until(lambda: live.pages("move-blocked", firing=False))
    live.assert_only(live.b, [1])


def test_an_app_that_crashes_while_an_offline_move_waits_to_stop_it_is_restarted(live):
    live.gate.touch()
    live.cluster.verb("start", "--to", "uk-1", "--offline")
    until(lambda: "before_cut" in live.cluster.view()["waiting"])
    crash(live.a)
    until(live.a.serves)
    live.a.write(2)
    live.unblock()
    live.cluster.verb("follow")
    live.assert_only(live.b, [1, 2])


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting takes root")
@pytest.mark.parametrize("uuid, listens", [("the original's", False), ("a clone's", True)])
def test_after_a_power_cut_only_other_hardware_listens_for_a_clone(cluster, a, uuid, listens):
    def boot(number, uuid):
        replace(a.root / "class/dmi/id/product_uuid", uuid)
        replace(a.root / "boot", f"{number:08}-0000-0000-0000-000000000000\n")
        script = ('mount --bind "$0/class" /sys/class && mount --bind "$0/boot" '
                  '/proc/sys/kernel/random/boot_id && exec "$@"')
        a.launcher = ["unshare", "--mount", "sh", "-c", script, a.root]
        until(a.start().serves)

    a.stop()
    crash(a)
    boot(1, "the original's")
    a.kill()
    crash(a)
    boot(2, uuid)
    assert ("listening for a clone" in a.log()) == listens
