"""Apps that a service manager runs: adoption, runtime-command and the guard."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

import ledger
from harness import HOST, REHOME, editing, matching, replace, snapshot, until

MANAGER = Path(__file__).with_name("manager.py")


class Service:
    """The ledger as a box's service, with its data outside `data_dir`."""
    def __init__(self, cluster, name):
        self.box = box = cluster.box(name, region=name[:2])
        self.dir = box.root / "srv" / "shop"
        commands = {verb: self.command(verb, "{host}", "{dir}") for verb in ("start", "stop", "status")}
        commands["guarded"] = ["test", "-e", str(box.root / "guarded")]
        box.configure(plugins={"manager": {"library": "runtime-command", "config": commands}},
                      app={"runtime": "manager", "command": None, "dir": str(self.dir)})
        (box.root / "unit.env").write_text(f"PORT={box.port} WITNESS={cluster.witness} REHOME_HOST={HOST}\n")

    def command(self, verb, host=HOST, directory=None):
        return ["/usr/bin/python3", "-S", str(MANAGER), str(self.box.root), verb, host,
                directory or str(self.dir)]

    def use(self, **commands):
        self.box.configure(plugins={"manager": {"config": commands}})

    def ctl(self, verb):
        return subprocess.run(self.command(verb), check=True, capture_output=True, text=True)

    def pid(self):
        return int(self.ctl("status").stdout)

    def run_by_itself(self):
        self.dir.mkdir(parents=True, exist_ok=True)
        self.ctl("start")
        until(self.box.serves)
        self.box.write(1)

    def guard(self):
        (self.box.root / "guarded").write_text(f"{REHOME} --config {self.box.file} guard")

    def adopt(self, *options, **keywords):
        return self.box.json("instance", "adopt", HOST, "--app", "ledger", *options, **keywords)

    def refusal_of_guard(self):
        refusal = self.box.refusal("guard", HOST)
        assert refusal["code"] == "may_not_start"
        return refusal["error"]

    def entries(self):
        return [n for (n, ) in ledger.query(self.dir, "SELECT n FROM ledger")]


@pytest.fixture
def services(cluster):
    """The first runs by itself, with entry 1. Neither has an agent yet."""
    old, new = Service(cluster, "ie-1"), Service(cluster, "uk-1")
    old.run_by_itself()
    yield old, new
    for each in (old, new):
        if each.box.agent:
            each.box.kill()
        each.ctl("stop")


def test_a_release_leaves_the_service_running_and_prints_no_log_line(services):
    old = services[0]
    pid = old.pid()
    old.adopt()
    done = old.box.run("instance", "release", HOST)
    assert "no longer rehome's" in done.stdout and " info: " not in done.stderr and old.pid() == pid


def in_charge(cluster, services, *options):
    services[0].adopt(*options)
    for each in services:
        each.guard()
        each.box.start()
    until(lambda: cluster.view()["serving"] == "running")
    return services


def test_a_running_service_is_adopted_and_moved_and_its_old_box_cannot_start_it(cluster, services):
    before = services[0].pid()
    load = cluster.load(*(each.box for each in services), first=2)
    (cluster.root / "env").write_text('GREETING="it\'s \\"here\\""\n')
    old, new = in_charge(cluster, services, "--env-file", cluster.root / "env")
    assert old.box.json("instance", "show", HOST)["pid"] == before == old.pid()

    assert cluster.verb("run", "--to", "uk-1")["last"]["outcome"] == "done"
    until(lambda: load.acked[-1][2] == new.box.port)
    load.stop()
    assert load.lost(new.dir) == [] and new.box.environment()["GREETING"] == 'it\'s "here"'
    assert matching(old.dir.parent, f".rehome/parked/{HOST}/*/shop/app.db") and not old.dir.exists()

    old.box.kill()
    old.dir.mkdir()
    assert "box uk-1 holds it" in old.ctl("start").stderr and not old.pid()
    cluster.store.rename(cluster.root / "away")
    assert "does not have it" in old.refusal_of_guard()


def test_a_service_that_fails_its_probe_comes_home_with_its_writes(cluster, services):
    old, new = in_charge(cluster, services)
    new.box.configure(app={"health": {"soak": "1h"}})
    cluster.verb("start", "--to", "uk-1")
    # An app that is sick before its first health check would be given all of `health.timeout`.
    until(lambda: any(report["phase"] == "probing" for report in cluster.view()["reports"]))
    new.box.write(2)
    (cluster.witness / f"sick-{new.box.port}").touch()
    until(lambda: cluster.state() == "none" and old.box.serves())
    assert (old.entries(), new.pid()) == ([1, 2], 0)
    assert "box ie-1 holds it" in new.refusal_of_guard()


def test_a_service_that_the_new_box_started_by_itself_is_stopped_and_parked(cluster, services):
    old, new = services
    (cluster.root / "other").mkdir()
    replace(new.box.root / "unit.env", f"PORT={new.box.port} WITNESS={cluster.root}/other REHOME_HOST=x\n")
    new.run_by_itself()
    new.box.write(7)
    in_charge(cluster, services)
    cluster.verb("run", "--to", "uk-1")
    assert new.entries() == [1] and matching(new.dir.parent, f".rehome/parked/{HOST}/*-found/shop/app.db")


def test_after_a_reboot_the_guard_needs_the_record_if_another_box_may_have_the_instance(cluster, services):
    old, new = in_charge(cluster, services)
    marker = old.box.home() / "marker.json"
    until(lambda: '"checked_in_boot":""' not in marker.read_text())
    old.box.kill()
    cluster.store.rename(cluster.root / "away")
    assert old.box.json("guard", HOST) == {"host": HOST, "may_start": True}
    with editing(marker) as document:
        document["checked_in_boot"] = "an earlier boot"
    assert old.box.json("guard", HOST)["may_start"]
    with editing(marker) as document:
        document["had_standby"] = True
    assert "its record cannot be read" in old.refusal_of_guard()
    assert "does not have it" in new.refusal_of_guard()

    (cluster.root / "away").rename(cluster.store)
    old.ctl("stop")
    old.ctl("start")
    until(old.box.serves)
    with editing(cluster.record_file()) as record:
        record["generation"] += 2
    assert "of generation 1" in old.refusal_of_guard()
    assert "no such instance" in old.box.refusal("guard", "other.example.com")["error"]


def test_the_agent_starts_a_service_that_is_down_unless_it_is_meant_to_be(cluster, services):
    old, _ = in_charge(cluster, services)
    first = old.pid()
    os.kill(first, signal.SIGKILL)
    until(lambda: old.pid() not in (0, first))
    old.box.run("instance", "stop", HOST)
    assert "meant to be stopped" in old.ctl("start").stderr and not old.pid()


def test_check_and_adopt_warn_on_each_box_that_lacks_the_guard(cluster, services):
    old, new = services
    assert f"the guard of {HOST}" in old.box.run("instance", "adopt", HOST, "--app", "ledger").stderr
    for each in services:
        checkup = each.box.json("check")
        assert checkup["ok"] and f"rehome guard {HOST} " in checkup["warnings"][0]
        each.guard()
        assert each.box.json("check")["warnings"] == []
    new.use(status=["sh", "-c", "echo no bus >&2; exit 1"])
    assert "`status` command exits with status 1" in new.box.json("check", status=1)["problems"][0]


@pytest.mark.parametrize("status, contained", [("status", False), ("is-active", False), ("is-active", True)])
def test_the_managers_word_is_no_evidence_of_a_stop(cluster, services, status, contained):
    old, _ = services
    if contained:
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
            pytest.skip("a mount namespace takes root")
        old.ctl("stop")
        (old.box.root / "inside").mkdir()
        (old.box.root / "contained").touch()
        old.run_by_itself()
    survivor = old.pid()
    old.use(status=old.command(status), stop=["sh", "-c", f"rm -f {old.box.root}/service.pid"])
    old.box.configure(app={"stop_timeout": "100ms"})
    try:
        in_charge(cluster, services)
        cluster.verb("start", "--to", "uk-1", "--offline")
        until(lambda: f"process {survivor} " in cluster.view()["waiting"])
        assert cluster.verb("seal", status=3)["code"] == "not_stopped" and old.box.serves()
    finally:
        os.kill(survivor, signal.SIGKILL)
    assert cluster.verb("follow")["last"]["outcome"] == "done"


def test_a_database_that_a_container_has_under_another_path_is_inside_its_directory(cluster, services):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("a mount namespace takes root")
    services[0].ctl("stop")
    for each in services:
        (each.box.root / "inside").mkdir()
        (each.box.root / "contained").touch()
    services[0].run_by_itself()
    _, new = in_charge(cluster, services)
    assert cluster.verb("run", "--to", "uk-1")["last"]["outcome"] == "done"
    assert os.readlink(f"/proc/{new.pid()}/cwd") == str(new.box.root / "inside") and new.entries() == [1]


def test_a_move_waits_for_a_fence_command_that_fails(cluster, services):
    old, _ = services
    masked, works = old.box.root / "masked", old.box.root / "works"
    old.use(fence=["sh", "-c", f"test -e {works} && touch {masked}"], unfence=["rm", "-f", str(masked)])
    in_charge(cluster, services)
    cluster.verb("start", "--to", "uk-1", "--offline")
    until(lambda: "`fence` command exits" in cluster.view()["waiting"])
    assert old.box.serves()
    cluster.store.rename(cluster.root / "away")
    assert "holds it" in old.refusal_of_guard()
    (cluster.root / "away").rename(cluster.store)
    works.touch()
    cluster.await_gate()
    assert masked.exists() and not old.pid() and "in state stopping" in old.refusal_of_guard()
    cluster.store.rename(cluster.root / "away")
    assert "it is fenced" in old.refusal_of_guard()
    (cluster.root / "away").rename(cluster.store)
    cluster.abort()
    assert not masked.exists() and until(old.box.serves)


@pytest.mark.parametrize("point", ["core/registry.ensure_row", "core/runtime.fence"])
def test_an_adoption_that_is_cut_short_leaves_the_service_alone(cluster, services, point):
    old, _ = services
    before = old.pid()
    replace(old.box.with_faults().faults / "kill", f"{point} 1")
    old.box.run("instance", "adopt", HOST, "--app", "ledger", status=-signal.SIGKILL)
    (old.box.faults / "kill").unlink(missing_ok=True)
    old.box.start()
    until(lambda: old.box.registry("SELECT * FROM instances") == [])
    assert (old.pid(), old.entries()) == (before, [1])
    assert old.adopt()["pid"] == before


def test_adopt_refuses_what_it_could_not_take_safely(cluster, services):
    old, new = services
    assert "no data at" in new.adopt(status=2)["error"]
    old.box.configure(app={"port": f"{old.box.port}-{old.box.port + 1}"})
    assert "--port" in old.adopt(status=2)["error"]
    assert "not within" in old.adopt("--port", 1, status=2)["error"]
    old.box.configure(app={"runtime": None, "command": ["true"], "exclude": ["*"], "port": old.box.port})
    assert f"a process has port {old.box.port}" in old.adopt(status=3)["error"]
    old.box.configure(app={"exclude": None})
    before = snapshot(old.dir)
    assert f"process {old.pid()} " in old.adopt(status=3)["error"]
    old.box.configure(app={"dir": None})
    assert "has no `dir`" in old.adopt(status=2)["error"]
    assert snapshot(old.dir) == before and cluster.ops.json("instance", "list") == []


def test_a_stopped_app_on_a_mount_point_is_adopted_and_then_run_by_rehome(cluster, b):
    a = cluster.box("ie-1", app={"dir": str(cluster.root / "volume")}).start()
    cluster.mount(cluster.root / "volume")
    (cluster.root / "volume" / "kept").write_text("mine")
    a.run("instance", "adopt", HOST, "--app", "ledger")
    until(a.serves)
    a.write(1)
    cluster.verb("run", "--to", "uk-1")
    assert (b.entries(), (b.dir() / "kept").read_text()) == ([1], "mine")


def test_a_refused_adoption_changes_nothing_and_an_accepted_one_gives_the_variables(cluster, services):
    old, _ = services
    before = old.pid()
    (cluster.root / "env").write_text("GREETING=hello\n")
    old.adopt("--env-file", cluster.root / "env")
    assert "GREETING='hello'" in (old.box.data / "run" / HOST / "launch.env").read_text()
    again = old.box.refusal("instance", "adopt", "other.example.com", "--app", "ledger")
    assert f"is {HOST}'s already" in again["error"]
    old.box.run("instance", "delete", HOST)
    assert "an earlier instance" in old.adopt(status=3)["error"]
    assert (old.pid(), old.entries()) == (before, [1])


def test_an_offline_move_leaves_a_neighbours_own_service_alone(cluster, services):
    neighbour = Service(cluster, "ie-2")
    replace(neighbour.box.root / "unit.env",
            f"PORT={neighbour.box.port} WITNESS={cluster.witness} REHOME_HOST=other\n")
    try:
        neighbour.run_by_itself()
        before = neighbour.pid()
        neighbour.box.start()
        _, new = in_charge(cluster, services)
        assert cluster.move(new.box)["last"]["outcome"] == "done"
        assert (neighbour.pid(), neighbour.entries()) == (before, [1])
    finally:
        neighbour.ctl("stop")


@pytest.mark.parametrize("mode", [(), ("--offline", )], ids=["live", "offline"])
@pytest.mark.thorough
def test_a_service_moves_only_if_it_is_guarded_on_both_boxes(cluster, services, mode):
    old, new = services
    old.adopt()
    for each in services:
        each.box.start()
    pid = old.pid()

    def blockers():
        plan = cluster.verb("run", "--to", "uk-1", "--dry-run", *mode, status=None)
        return [(each["code"], each["error"].split(":")[0]) for each in plan["blockers"]]

    until(lambda: blockers() == [("not_guarded", "box ie-1"), ("not_guarded", "box uk-1")], patience=30)
    old.guard()
    until(lambda: blockers() == [("not_guarded", "box uk-1")])
    refusal = cluster.verb("run", "--to", "uk-1", *mode, status=3)["error"]
    advice = f"ExecCondition=+/usr/bin/env -i HOME=/root {REHOME} guard {HOST} --config {new.box.file}`"
    assert advice in refusal
    assert old.pid() == pid
    new.guard()
    assert cluster.verb("run", "--to", "uk-1", *mode)["last"]["outcome"] == "done"


@pytest.mark.parametrize("mode", [(), ("--offline", )], ids=["live", "offline"])
@pytest.mark.parametrize("side", [0, 1], ids=["source", "target"])
def test_a_guard_gone_since_the_last_heartbeat_is_missed_before_the_stop(cluster, services, mode, side):
    looks = cluster.root / "looks"
    box = services[side].box
    look = f"test -e {box.root}/guarded; status=$?; echo >>{looks}; exit $status"
    services[side].use(guarded=["sh", "-c", look])
    box.configure(moves={"heartbeat": "3m"})
    old, _ = in_charge(cluster, services)
    looks.unlink(missing_ok=True)
    box.rewire()
    until(looks.exists, patience=30)
    pid = old.pid()
    (box.root / "guarded").unlink()
    view = cluster.verb("run", "--to", "uk-1", *mode, status=4)
    until(lambda: "the guard of" in (cluster.view()["waiting"] if mode else view["last"]["reason"]))
    assert old.pid() == pid


def test_a_service_that_runs_again_on_the_box_that_it_left_is_stopped_and_paged(cluster, services):
    old, new = services
    old.box.recording("page")
    in_charge(cluster, services)
    cluster.verb("run", "--to", "uk-1")
    until(lambda: old.box.registry("SELECT * FROM instances") == [])
    (cluster.root / "other").mkdir()
    replace(old.box.root / "unit.env", f"PORT={old.box.port} WITNESS={cluster.root}/other REHOME_HOST=x\n")
    with old.box.away():
        (old.box.root / "guarded").unlink()
        old.run_by_itself()
    until(lambda: not old.pid(), patience=30)
    until(lambda: (old.box.root / "heard").exists())
    [page] = until(lambda: old.box.heard("page"))
    assert (page["rule"], page["level"]) == ("second-copy", "incident") and new.box.serves()
    old.guard()
    until(lambda: not old.box.heard("page")[-1]["firing"])


def test_a_reload_that_drops_the_app_of_an_instance_or_changes_its_runtime_is_refused(cluster, services):
    old, _ = in_charge(cluster, services)
    config = old.box.config
    for changes, reason in [({"apps": None}, f"{HOST} is an instance of it here"),
                            ({"app": {"runtime": None, "command": ["true"]}},
                             "a second copy would be started")]:
        old.box.config = config
        old.box.write_config(**changes)
        answers = old.box.log().count("changed nothing") + old.box.log().count("rewired")
        old.box.agent.send_signal(signal.SIGHUP)
        until(lambda: old.box.log().count("changed nothing") + old.box.log().count("rewired") > answers)
        assert "rewired" not in old.box.log() and until(lambda: reason in old.box.log())


def test_a_service_whose_app_is_no_longer_declared_is_neither_deleted_nor_parked(cluster, services):
    old, _ = in_charge(cluster, services)
    apps, pid = old.box.config["apps"], old.pid()
    old.box.configure(apps=None)
    assert old.box.refusal("instance", "delete", HOST)["code"] == "app_unknown"
    with old.box.away():
        old.box.run("instance", "delete", HOST)
    until(lambda: "cannot prove the stop" in old.box.log())
    assert (old.pid(), old.entries()) == (pid, [1])
    old.box.rewire(apps=apps)
    until(lambda: not old.dir.exists())
    assert not old.pid()


def test_an_outside_database_is_found_though_the_status_command_names_no_process(cluster, services):
    old, _ = services
    old.ctl("stop")
    with open(old.box.root / "unit.env", "a") as unit:
        print(f"ALSO_OPEN={cluster.root}/other.db", file=unit)
    old.run_by_itself()
    old.use(status=old.command("is-active"))
    adopted = old.box.run("instance", "adopt", HOST, "--app", "ledger")
    assert "other.db, outside its directory" in adopted.stderr
