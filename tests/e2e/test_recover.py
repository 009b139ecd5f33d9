"""`box recover`, and standby copies that an app asks for."""
import datetime
import json
import signal
import time

import ledger
from dead_box import DoomedBox
from harness import HOST, IN_LANDING, PATIENCE, editing, matching, replace, snapshot, until
from standby import copied_at, power_off
from terminal import Terminal


def results(report):
    return {each["host"].split(".")[0]: each["result"] for each in report["instances"]}


def test_tenants_serve_again_through_the_edge_with_all_that_their_copies_had(cluster):
    site = DoomedBox(cluster, 4, ports=(1, 4)).with_edges().start()
    with site.load(rate=20) as loads:
        before, now = {host: {n for n, _, _ in load.acked} for host, load in loads.items()}, time.time()
        until(lambda: all(
            datetime.datetime.fromisoformat(shown["standby_at"]).timestamp() > now
            for shown in site.each("instance", "show")))
        site.power_off()
        report = site.recover("--yes")
        ended = time.monotonic()
        until(lambda: all(load.acked[-1][1] > ended for load in loads.values()))
    assert (report["ok"], report["recovered"], report["remaining"]) == (True, 4, 0)
    assert sorted(site.holders().values()) == ["uk-1", "uk-2", "uk-2", "uk-2"]
    for host, box in site.holders().items():
        kept = {n for (n, ) in ledger.query(site.boxes[box].dir(host), "SELECT n FROM ledger")}
        assert before[host] | {loads[host].acked[-1][0]} <= kept
    assert not matching(cluster.store, "moves/*/*/seal.age")
    assert site.recover()["instances"] == []


def test_it_lists_the_losses_and_asks_once_and_one_failure_hides_no_other_result(cluster):
    site = DoomedBox(cluster, 4, every="1h").start()
    site.source.run("instance", "replicate", "t3.example.com", "--off")
    until(lambda: not cluster.ops.json("instance", "show", "t3.example.com")["standby_at"])
    cluster.ops.configure(moves={"heartbeat": "1m"})
    assert site.recover("--yes", status=3)["code"] == "box_in_use"
    cluster.ops.configure(moves={"heartbeat": "500ms"})
    site.power_off()
    # The one copy may have been made before the app had created its database.
    segment = matching(cluster.store, "lanes/t2.example.com/*/*/files-*")[0]
    replace(segment, segment.read_bytes()[:-1] + bytes([segment.read_bytes()[-1] ^ 1]))

    records = snapshot(cluster.store / "records")
    command = ("box", "recover", "ie-1", "--to", "uk-1", "uk-2")
    assert site.recover(status=3)["code"] == "confirmation_needed"
    assert results(site.recover("--dry-run", status=3)) == {
        "t0": "waiting", "t1": "waiting", "t2": "waiting", "t3": "no_copy"}
    asked = Terminal(cluster.ops, *command).answer("n").finish(3).split("[y/N]")[0]
    assert asked.count("what was written after") == 3 and "returns:\n  t3.example.com\n" in asked
    assert snapshot(cluster.store / "records") == records

    screen = Terminal(cluster.ops, *command).answer("y").finish(4)
    assert screen.count("[y/N]") == 1 and "Recovered 2 of 4" in screen
    assert "t2.example.com: held up" in screen and site.holders()["t3.example.com"] == "ie-1"
    assert [cluster.view(host)["serving"] for host in site.hosts[:2]] == ["running"] * 2


def test_relocations_run_together_and_a_second_run_continues_an_interrupted_one(cluster):
    site = DoomedBox(cluster, 3, every="1h").start()
    site.power_off()
    with site.boxes["uk-1"].with_faults().blocked_at(IN_LANDING):
        first = cluster.ops.spawn("--json", "relocate", *site.hosts[:2], "--to", "uk-1", "--yes")
        until(lambda: all(cluster.record(host)["move"] for host in site.hosts[:2]))
        first.send_signal(signal.SIGINT)
        output, said = first.communicate(timeout=PATIENCE)
    assert first.returncode == 1 and "again to go on" in said
    assert results(json.loads(output)) == {"t0": "recovering", "t1": "recovering"}
    assert set(results(site.recover("--yes")).values()) == {"recovered"}
    assert "ie-1" not in site.holders().values()


def test_an_instance_in_a_move_is_left_to_move_resolve_and_bad_names_are_refused(cluster, a, b):
    cluster.advance(b, "stopping")
    a.kill()
    [entry] = cluster.ops.json("box", "recover", "ie-1", "--to", "uk", status=3)["instances"]
    assert entry["result"] == "refused" and f"move resolve {HOST} --source-lost" in entry["reason"]
    for box, to, code in [("ie-9", "uk", "not_found"), ("ie-1", "ie-1", "already_there"),
                          ("ie-1", "mars", "no_target_box")]:
        assert cluster.ops.refusal("box", "recover", box, "--to", to)["code"] == code


def test_an_apps_setting_applies_at_a_reload_and_off_overrides_it_on_every_box(cluster, a, b):
    for box in (a, b):
        box.rewire(app={"replication": "1h"})
    until(lambda: copied_at(cluster))
    assert a.json("instance", "show", HOST)["replication"] == "1h"
    assert "--inherit" in a.run("instance", "replicate", HOST, "--off").stderr
    until(lambda: not copied_at(cluster))
    cluster.move(b)
    assert b.json("instance", "show", HOST)["replication"] is None
    assert b.json("instance", "replicate", HOST, "--inherit")["replication"] == "1h"
    until(lambda: copied_at(cluster))
    b.rewire(app={"replication": None})
    until(lambda: not copied_at(cluster))
    b.write_config(app={"replication": "1ms"})
    assert "replication: it must be at least 100ms" in b.run("check", status=2).stderr


def test_copies_go_on_after_a_move_to_a_box_whose_app_asks_for_none(cluster, a, b):
    a.rewire(app={"replication": "1h"})
    first = until(lambda: copied_at(cluster))
    cluster.move(b)
    assert b.json("instance", "show", HOST)["replication"] == "1h"
    until(lambda: copied_at(cluster) != first)


def test_an_apps_setting_keeps_an_instance_from_starting_without_the_store_after_a_reboot(cluster, a):
    power_off(a)
    with editing(a.home() / "marker.json") as marker:
        marker["checked_in_boot"] = "an earlier boot"
    a.write_config(app={"replication": "1h"})
    cluster.store.rename(cluster.root / "away")
    a.start()
    until(lambda: "may have been relocated" in a.log())
    assert not a.serves()
    a.run("instance", "force-start", "--all", "--yes")
    until(a.serves)


def test_a_copy_that_meets_the_first_start_has_the_key_that_it_cites(cluster, b):
    a = cluster.box("ie-1")
    a.create("--stopped")
    # The first copy reads the environment before its data and after. The key appears just before the second.
    mint = 'if [ -e "$1" ]; then echo minted >"$2"; fi; touch "$1"'
    script = ["/bin/sh", "-c", mint, "-", str(a.root / "read-once"), str(a.home() / "instance.key")]
    a.write_config(app={"replication": "1h"}, hooks={"runtime.environment": {"before": [{"exec": script}]}})
    a.start()
    until(lambda: copied_at(cluster))
    a.stop()
    assert cluster.ops.json("box", "recover", "ie-1", "--to", "uk", "--yes")["ok"]
    assert (b.home() / "instance.key").read_text() == "minted\n"
