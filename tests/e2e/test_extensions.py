"""Extensions, checkpoints, plans, reloads and services, in real agents and real moves."""
import re

import pytest

from harness import HOST, PATIENCE, fake, matching, until
from verifying import flawed


def sh(commands, **keys):
    return {"exec": ["/bin/sh", "-c", commands], **keys}


def meddler(box, kind, mode):
    return {"library": fake(f"meddler-{kind}"), "config": {"mode": mode, "log": str(box.root / "noted")}}


def noted(box):
    path = box.root / "noted"
    return path.read_text().splitlines() if path.exists() else []


def run(cluster, target, mode, **keywords):
    return cluster.verb("run", "--to", target.name, *["--offline"] * (mode == "offline"), **keywords)


def test_a_script_after_the_files_sees_them_and_can_send_the_move_back(cluster, a, b):
    scan = sh(f"echo $REHOME_HOST $REHOME_APP $REHOME_MOVE >{b.root}/noted; "
              'cd "$REHOME_DIR" && ! test -e virus')
    b.rewire(hooks={"landing.files": {"after": [scan]}})
    (a.dir() / "virus").touch()
    last = run(cluster, b, "live", status=4)["last"]
    assert "which runs after landing.files" in last["reason"] and last["outcome"] == "aborted"
    assert noted(b) == [f"{HOST} ledger {last['id']}"]
    until(a.serves)
    (a.dir() / "virus").unlink()
    assert run(cluster, b, "live")["last"]["outcome"] == "done" and b.entries() == [1]


def test_an_item_of_ones_own_can_be_extended(cluster, a, b):
    for box in (a, b):
        land = sh(f"touch {box.root}/item", around=["mine"],
                  after=[sh(f"echo $REHOME_OUTCOME >>{box.root}/noted")])
        box.rewire(plugins={"mine": meddler(box, "wraps", "pass")},
                   items={"note": {"seal": sh(f"ls {box.root} | grep -c ^item$; true"), "land": land}})
    (a.root / "item").touch()
    cluster.move(b)
    assert noted(b) == ["mine item.land", "ok"] and (b.root / "item").exists()


@pytest.mark.parametrize("kind, mode, sealer", [("needs", "invoke", "mine"),
                                                ("wraps", "pass", {"around": ["mine"]})])
def test_a_sealer_that_wraps_the_bundled_one_seals(cluster, a, b, kind, mode, sealer):
    a.rewire(plugins={"mine": meddler(a, kind, mode)}, hooks={"sealer": sealer})
    assert a.json("check")["ok"]
    cluster.move(b)
    assert b.entries() == [1] and "mine sealer" in noted(a)


@pytest.mark.parametrize("mode", ["live", "offline"])
def test_what_after_stop_writes_arrives_and_the_move_waits_for_both_checkpoints(cluster, a, b, mode):
    write = ('cd "$REHOME_DIR" && echo flushed >last && '
             'sqlite3 app.db "INSERT OR IGNORE INTO ledger(n) VALUES (77)"')
    a.rewire(hooks={"after_stop": sh(write, stub="wait", times=2)})
    b.rewire(hooks={"before_open": sh(f"touch {b.root}/asked; test -e {b.root}/go || exit 75")})
    cluster.ops.spawn("move", "run", HOST, "--to", b.name, *["--offline"] * (mode == "offline"))
    until((b.root / "asked").exists)
    until(lambda: "before_open" in str(cluster.view()["reports"]))
    assert cluster.state() == {"live": "probing", "offline": "landing"}[mode]
    (b.root / "go").touch()
    until(lambda: cluster.state() == "none")
    assert b.entries() == [1, 77] and (b.dir() / "last").read_text() == "flushed\n"


@pytest.mark.parametrize("hook, script, outcome", [("after_stop", sh("exit 1"), "aborted"),
                                                   ("after_stop", sh("sleep 99", timeout="1s"), "aborted"),
                                                   ("before_open", sh("exit 1"), "rolled_back")])
def test_a_checkpoint_that_fails_brings_the_app_back(cluster, a, b, hook, script, outcome):
    for box in (a, b):
        box.rewire(hooks={hook: script})
    last = run(cluster, b, "live", status=4)["last"]
    assert last["outcome"] == outcome and hook in last["reason"]
    until(a.serves)
    assert a.entries() == [1] and not b.serves()


def test_after_open_outlasts_a_crash_and_reaches_each_observer(cluster, a, b):
    note = f"echo $0 $REHOME_HOST >>{b.root}/noted"
    b.rewire(hooks={"after_open": [{"exec": ["/bin/sh", "-c", note, "quick"]},
                                   {"exec": ["/bin/sh", "-c", f"test -e {b.root}/up && {note}", "slow"]}]})
    run(cluster, b, "live")
    until(lambda: "after_open will be tried again" in b.log())
    (waiting,) = matching(b.data, "outbox/notices/*.json")
    until(lambda: "the script /bin/sh" in waiting.read_text())
    assert any(f"after_open of {HOST} has waited" in each for each in b.json("check")["warnings"])
    b.kill()
    (b.root / "up").touch()
    b.start()
    until(lambda: not waiting.exists())
    assert noted(b) == [f"quick {HOST}", f"slow {HOST}"]


@pytest.mark.parametrize("mode", ["live", "offline"])
def test_a_plan_has_each_boxs_wiring_in_the_order_of_a_real_move(cluster, a, b, mode):
    steps = ["route", "before_cut", "after_stop", "before_start", "before_open", "after_open"]
    optional = dict.fromkeys(steps, sh("true"))
    items = {"note": {"seal": sh("echo same"), "land": sh("true")}}
    a.rewire(trace=True, items=items,
             hooks={**optional, "sealer": {"before": [{"exec": ["true", "secret"]}]}})
    b.rewire(trace=True, items=items, hooks={**optional, "landing.env": {"stub": "ok"}})
    asked = ["hooks", "plan", HOST, "--to", b.name, *["--offline"] * (mode == "offline")]
    plan, printed = cluster.ops.json(*asked), cluster.ops.run(*asked).stdout
    assert re.search(r"ie-1 +sealer +sealer; before: exec: true\n", printed) and "secret" not in printed
    assert re.search(r"landing +uk-1 +landing.env +stub: ok\n", printed)
    assert re.search(r"sealing +ie-1 +item.seal note +exec: /bin/sh\n", printed)
    assert [stub["hook"] for stub in plan["stubs"]] == ["landing.env"] and plan["blockers"] == []

    move = run(cluster, b, mode)["last"]["id"]
    until(lambda: "trace: after_open" in b.log())
    for box in (a, b):
        traced = iter(re.findall(rf"trace: (\S+) by .*, for {HOST} in {move}$", box.log(), re.MULTILINE))
        # A line is written when its call ends, and these calls contain others or run side by side.
        unordered = ("source", "sealer", "landing", "replica.", "archive.", "item.")
        planned = [step["hook"] for step in plan["steps"] if step["box"] == box.name and step["state"]]
        assert [hook for hook in planned if not hook.startswith(unordered) and hook not in traced] == []
        uncalled = [hook for hook in planned if f"trace: {hook.split()[0]} by" not in box.log()]
        assert uncalled in ([], ["item.land note"])


def test_reload_prints_what_changed_and_check_and_hooks_say_when_one_is_due(a):
    assert a.run("reload").stdout == "reloaded; nothing has changed\n"
    a.write_config(hooks={"before_cut": sh("true")}, app={"stop_timeout": "3s"})
    changes = ["app ledger: changed", "hook before_cut: exec: /bin/sh (was off)"]
    (warning,) = [each for each in a.json("check")["warnings"] if "rehome reload" in each]
    assert warning.split("\n  ")[1:] == changes and changes[1] in a.run("hooks").stderr
    assert a.json("reload") == {"reloaded": True, "changes": changes, "problems": [], "warnings": []}
    assert a.run("hooks").stderr == "" and (a.data / "agent.sock").stat().st_mode & 0o077 == 0


def test_a_refused_reload_says_why_and_one_without_an_agent_says_so(a):
    a.write_config(region="elsewhere")
    assert "region has changed, which takes a restart" in a.run("reload", status=2).stderr
    a.write_config(region="ie", hooks={"nonsense": "off"})
    assert "unknown hook" in a.json("reload", status=2)["problems"][0]
    a.write_config(hooks=None)
    assert a.json("reload")["changes"] == [] and a.serves()
    a.kill()
    assert "no agent answers" in a.run("reload", status=1).stderr
    assert a.start().json("reload")["reloaded"]


def test_a_service_runs_with_the_agent_across_reloads_and_is_replaced_in_order(cluster):
    box = cluster.box("a")
    box.write_config(plugins={"first": meddler(box, "service", "ok")})
    box.run("check")
    assert noted(box) == []
    box.start()
    until(lambda: noted(box))
    box.rewire(trace=["registry.rows"], moves={"heartbeat": "1m"})
    until(lambda: box.log().count("trace: registry.rows") > 10)
    box.rewire(plugins={"first": None, "second": meddler(box, "service", "ok")})
    until(lambda: "second begins" in noted(box))
    box.stop()
    assert noted(box) == ["first begins", "first ends", "second begins", "second ends"]


def test_a_service_that_gives_up_is_run_again(cluster):
    box = cluster.box("a")
    box.write_config(plugins={"edge": meddler(box, "service", "wait")})
    box.start()
    until(lambda: len(noted(box)) > 1)
    assert "the service of plugin edge will be run again: its port is taken" in box.log()


def test_a_service_that_does_not_stop_is_named_and_holds_up_neither_a_reload_nor_the_end(cluster):
    box = cluster.box("a", plugins={"deaf": {"library": flawed("endless_service")}}).start()
    box.write_config(plugins=None)
    assert "the service of plugin deaf does not stop" in box.json("reload")["warnings"][0]
    box.agent.terminate()
    assert box.agent.wait(PATIENCE) == 1


def test_a_script_that_has_gone_refuses_a_move_before_the_stop(cluster, a, b):
    scan = b.root / "scan.sh"
    b.write_config(hooks={"landing.files": {"after": [{"exec": [str(scan)]}]}})
    assert "scan.sh does not exist" in b.run("reload", status=2).stderr
    b.stop()
    b.start()
    refusal = run(cluster, b, "live", status=3)
    assert refusal["code"] == "not_armed" and "landing.files (its script cannot run)" in refusal["error"]


def test_a_reload_is_refused_if_the_store_would_ignore_conditions(cluster):
    box = cluster.box("a").start()
    box.write_config(plugins={"mine": {"library": flawed("store_without_conditions")}},
                     hooks={"store.put": "mine"})
    assert "(If-Match) is ignored" in box.run("reload", status=2).stderr
