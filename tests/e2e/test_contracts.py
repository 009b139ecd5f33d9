"""The contract suites of `rehome plugin verify`, and the core's own test of a store's conditions."""
import os

import pytest

from haproxy import HAProxy
from harness import BUILD, PATIENCE, THOROUGH, sample, snapshot
from verifying import STORE_CASES, cases_with, flawed

MOVE_CASES = ["moves-done", "moves-aborted", "moves-rolled-back", "moves-restarted"]
SAMPLE_APP = BUILD / "lib/rehome/sample-app"
# The suites that each bundled plugin has, beside the moves.
BUNDLED = {"store-dir": STORE_CASES, "archive": ["round-trip"], "replica": ["round-trip"],
           "runtime-process": ["runtime"], "source": [], "sealer": [], "landing": [], "rollback": [],
           "registry": [], "settings": []}

# Each is a plugin, the case that finds its flaw, and parts of the finding: what is wrong and what to fix.
BROKEN = [
    ("idle_store", "store-objects", "1 bytes were put, and 0 other bytes came back", "store the whole input"),
    ("store_without_conditions", "store-conditions", "an if_absent write over an object succeeded",
     "honour `condition`"),
    ("racy_store", "store-races", "increments by compare-and-swap came to", "in one atomic step"),
    ("store_without_prefixes", "store-listing", "the listing of 'a/' is [], and not [a/b/c, a/z]",
     "list every object below the prefix"),
    ("impatient_store", "store-waiting", "store.wait gave another version", "block until the timeout"),
    ("strict_router", "router", "in a call of route.resume after route.point", "in any order"),
    ("runtime_without_fence", "runtime", "runtime.start succeeded", "neither running nor fenced"),
    ("idle_archive", "round-trip", "archive.assemble gave", "rebuild exactly what the send hooks read"),
    ("stale_archive", "round-trip", "'.hidden' was a file of mode 400", "rebuild exactly"),
    ("stale_replica", "round-trip", "in the comparison of the copy", "rebuild exactly"),
    ("idle_checkpoint", "round-trip", "did not roll its journal back", "rebuild exactly"),
    ("forgetful_item", "item", "did not give what item.land had accepted", "where item.seal reads it"),
    ("idle_item", "moves-done", "the instance's timers did not arrive on box-b", "make its fact true"),
]
# These bring a move to a halt, which only a time limit shows. `./dev test` tries one of each kind.
STALLING = [
    ("swallowing_wrapper", "moves-done", "without calling the next provider",
     "pass each call on with `next`"),
    ("idle_sealer", "moves-done", "in a live move, the move stayed in the state", "write the seal"),
    ("idle_landing", "moves-done", "in a live move, the move stayed in the state",
     "a landing must check"),
    ("idle_rollback", "moves-rolled-back", "stayed in the state rolling_back",
     "bring the target's writes home"),
    ("forgetful_sealer", "moves-restarted", "it has forgotten the move", "keep on disk"),
    ("landing_without_abort", "moves-aborted", "stayed in the state reverting", "a landing must check"),
    ("replica_without_patch", "moves-rolled-back", "in a rollback", "also back in a rollback"),
]


def suite_cases(report):
    return [case["name"] for case in report["cases"][12:]]


@pytest.mark.parametrize("name", sample(BUNDLED, 1, "bundled"))
def test_a_bundled_plugin_passes_the_suites_of_its_kind(bench, name):
    report = bench.verify(name)
    assert report["complete"] and suite_cases(report) == BUNDLED[name] + MOVE_CASES


@pytest.mark.parametrize("name, case", [("archive", "round-trip"), ("runtime-process", "runtime")])
def test_one_case_can_be_run_alone_and_is_not_taken_for_all(bench, name, case):
    report = bench.verify(name, "--case", case)
    assert case in cases_with("passed", report) and not report["complete"]
    assert set(MOVE_CASES) < set(cases_with("not_run", report))


def test_store_dir_passes_the_store_suite_at_full_size(bench):
    passed = cases_with("passed", bench.verify("store-dir", "--case", "store", "--thorough"))
    # A note would say that something optional is missing.
    assert {case: passed.get(case) for case in STORE_CASES} == dict.fromkeys(STORE_CASES, "")


@pytest.mark.long
@pytest.mark.thorough
def test_the_bundled_roles_survive_a_restart_at_every_fault_point(bench):
    note = cases_with("passed", bench.verify("sealer", "--case", "moves-restarted", "--thorough"))
    assert int(note["moves-restarted"].split()[1]) > 50


@pytest.mark.parametrize("name", sample(["sound_wrapper", "sound_landing"], 1))
def test_a_sound_wrapper_passes_real_moves(bench, name):
    assert "moves-done" in cases_with("passed", bench.verify(flawed(name), "--case", "moves-done"))


@pytest.mark.thorough
def test_router_haproxy_passes_with_a_real_haproxy(bench, cluster):
    with HAProxy(cluster) as proxy:
        proxy.add(cluster.ops, host="sample.invalid")
        boxes = dict.fromkeys(["verify", "box-a", "box-b"], "127.0.0.1")
        config = bench.file({"admin": [proxy.admin], "boxes": boxes, "timeout": f"{PATIENCE}s"})
        report = bench.verify("router-haproxy", "--config", config, "--allow-effects")
        assert report["complete"] and suite_cases(report) == ["router", *MOVE_CASES]
        assert int(proxy.route("sample.invalid")[1]) != cluster.ops.port


@pytest.mark.thorough
def test_runtime_command_passes_with_commands_that_run_the_sample_app(bench):
    pid = "$(cat ../pid)"
    alive = f"test -s ../pid && grep -qs sample-app /proc/{pid}/cmdline"
    commands = {"start": f"setsid {SAMPLE_APP} serve {{port}} >/dev/null 2>&1 & echo $! >../pid; "
                         f"until {alive} || ! test -d /proc/$!; do sleep 0.01; done",
                "stop": f"while {alive}; do kill {pid}; sleep 0.01; done",
                "status": f"{alive} && cat ../pid || exit 3"}
    config = {name: ["sh", "-c", f"cd {{dir}} || exit 3; {line}"] for name, line in commands.items()}
    report = bench.verify("runtime-command", "--allow-effects", "--config",
                          bench.file({**config, "guarded": ["true"]}))
    assert report["complete"] and suite_cases(report) == ["runtime", *MOVE_CASES]


@pytest.mark.parametrize("flaw, case, wrong, advice", BROKEN + (STALLING if THOROUGH else STALLING[:4]),
                         ids=lambda value: value if "_" in value and " " not in value else "")
def test_a_plugin_that_does_its_job_wrongly_fails_with_what_to_fix(bench, flaw, case, wrong, advice):
    timeout = "10s" if (flaw, case, wrong, advice) in STALLING else f"{PATIENCE}s"
    failed = cases_with("failed", bench.verify(flawed(flaw), "--case", case, status=1, timeout=timeout))
    assert list(failed) == [case] and wrong in failed[case] and advice in failed[case]


def test_no_move_is_tried_or_passed_once_a_suite_has_failed(bench):
    report = bench.verify(flawed("strict_router"), status=1)
    assert [cases_with("not_run", report)[case] for case in MOVE_CASES] == [
        "mend the findings of router first"] * 4


def test_a_suite_does_not_run_with_a_config_unless_effects_are_allowed(bench):
    log = bench.root / "calls"
    report = bench.verify(str(BUILD / "lib/rehome-testing/recorder.so"), "--config",
                          bench.file({"path": str(log)}))
    assert all("--allow-effects" in cases_with("not_run", report)[case] for case in ["router", *MOVE_CASES])
    assert not report["complete"] and "route." not in log.read_text()


def test_a_store_that_needs_another_url_is_not_passed(bench):
    report = bench.verify("store-s3", "--case", "store")
    assert all("give --store URL" in cases_with("not_run", report)[case] for case in STORE_CASES)


def test_a_store_that_holds_anything_is_left_alone(bench, cluster):
    before = snapshot(cluster.store)
    report = bench.verify("store-dir", "--store", f"file://{cluster.store}")
    assert all("is not empty" in cases_with("not_run", report)[case] for case in STORE_CASES + MOVE_CASES)
    assert not report["complete"] and snapshot(cluster.store) == before


def test_a_case_that_does_not_apply_is_not_passed(bench):
    report = bench.verify("event-log", "--case", "moves")
    assert cases_with("not_run", report)["moves"] == "it does not apply to this plugin"


def with_store_plugin(cluster, name, hooks, **config):
    return cluster.box("a", plugins={"mine": {"library": flawed(name)}},
                       hooks={**dict.fromkeys(["store.put"], "mine"), **hooks}, **config)


@pytest.mark.parametrize("probe", [{}, {"store.probe": "off"}], ids=["says-sound", "says-nothing"])
def test_check_and_the_agent_refuse_a_store_that_ignores_conditions_whatever_its_probe(cluster, probe):
    box = with_store_plugin(cluster, "store_without_conditions", probe)
    for said in (" ".join(box.json("check", status=1)["problems"]), box.run("agent", status=1).stderr):
        assert "(If-None-Match) is ignored" in said and "(If-Match) is ignored" in said
    assert not (cluster.store / "fleet").exists()


def test_a_store_that_limits_writes_to_one_key_passes_the_cores_probe_and_keeps_nothing_of_it(cluster):
    box = with_store_plugin(cluster, "store_with_write_limit", {"store.remove": "mine"})
    assert box.json("check")["ok"]
    assert [name for _, _, names in os.walk(cluster.store / "probes") for name in names] == []
