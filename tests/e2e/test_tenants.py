"""`user: per-instance` and `limits`."""
import os
import pwd
import subprocess
import tempfile
from pathlib import Path

import pytest

import ledger
from harness import HOST, PATIENCE, until
from live import Live
from outages import crash, reboot
from standby import await_copy, power_off, relocate, replicate
from test_upgrade import Shop

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing users takes root")

OTHER = "other.example.com"
LIMITS = {"memory": "64MiB", "cpu": 0.25, "processes": 20}
NOBODY = pwd.getpwnam("nobody").pw_uid


def use_own_users(box, user="per-instance"):
    box.port = box.cluster.ports.take_range(3)
    box.write_config(app={"user": user, "port": f"{box.port}-{box.port + 2}"})
    # The ledger's lock would otherwise be private to the first uid that takes it.
    for host in (HOST, OTHER):
        (box.cluster.witness / f"{host}.lock").touch()
        (box.cluster.witness / f"{host}.lock").chmod(0o666)
    return box


def shell(box, script, host=HOST, **options):
    return box.run("instance", "exec", host, "--", "sh", "-c", script, **options)


def shown(box, host=HOST):
    return box.json("instance", "show", host)


def uid_of(box, host=HOST):
    return Path(f"/proc/{until(lambda: shown(box, host)['pid'])}").stat().st_uid


def readable_by(box, host):
    """The files in data_dir that the instance can read, found without listing any folder."""
    files = "\n".join(str(path) for path in box.data.rglob("*")
                      if path.is_file())
    script = 'while read -r file; do if test -r "$file"; then echo "$file"; fi; done'
    return [Path(line) for line in shell(box, script, host, input=files + "\n").stdout.splitlines()]


def assert_private(box, uid):
    until(lambda: ledger.ask(shown(box)["port"], "GET", "/") is not None)
    assert uid_of(box) == uid and box.dir().stat().st_mode & 0o777 == 0o700
    owners = {(path.lstat().st_uid, path.lstat().st_gid) for path in [box.dir(), *box.dir().rglob("*")]}
    assert owners == {(uid, uid)}


def restart(box):
    box.run("instance", "stop", HOST)
    box.run("instance", "start", HOST)
    until(box.serves)


def warnings(box):
    return "\n".join(box.json("check")["warnings"])


def test_a_tenant_reads_nothing_of_anothers_nor_of_an_earlier_one_of_its_name(cluster):
    a = use_own_users(cluster.box("ie-1")).start()
    (cluster.root / "seed").mkdir(mode=0o755)
    (cluster.root / "seed/upload").write_text("private")
    (cluster.root / "env").write_text("SECRET=1\n")
    a.create("--from", cluster.root / "seed", "--env-file", cluster.root / "env")
    a.run("setting", "set", HOST, "TOKEN=2")
    a.create(host=OTHER)
    until((a.home() / "settings.env").exists)
    first = uid_of(a)
    assert_private(a, first)
    assert shell(a, "echo $(id -u) $(id -G) $(umask) $HOME").stdout == f"{first} {first} 0077 {a.dir()}\n"
    assert {path.parent for path in readable_by(a, OTHER)} == {a.dir(OTHER)}
    assert {path.parent for path in readable_by(a, HOST)} == {a.dir()}
    shell(a, f"cat /proc/{shown(a)['pid']}/environ", OTHER, status=1)

    a.run("instance", "delete", HOST)
    a.create()
    assert a.parked("data/upload") and len({first, uid_of(a), uid_of(a, OTHER)}) == 3
    assert {path.parent for path in readable_by(a, HOST)} == {a.dir()}


def test_the_uid_survives_a_rollback_a_move_a_reboot_and_a_relocation(cluster):
    live = Live(cluster, before_start=use_own_users)
    a, b = live.a, live.b
    uid = uid_of(a)
    live.to_probing()
    assert_private(b, uid)
    b.write(50)
    cluster.verb("abort")
    assert live.end()["outcome"] == "rolled_back"
    live.assert_only(a, [1, 50])
    assert_private(a, uid)

    b.configure(app={"health": {"soak": "0s"}})
    assert cluster.verb("run", "--to", b.name, "--dry-run")["ok"]
    live.run()
    reboot(b)
    b.start()
    # The box does not reuse the port that the rollback gave up.
    b.port = shown(b)["port"]
    until(b.serves)
    assert_private(b, uid)

    replicate(b)
    b.write(2)
    await_copy(cluster)
    power_off(b)
    relocate(cluster, to=a.name)
    assert_private(a, uid)
    assert a.entries() == [1, 2, 50]


def test_an_upgrade_ends_a_command_and_goes_back_to_what_that_wrote(cluster):
    shop = Shop(cluster, routed=False, soak="0s", user="per-instance")
    a, uid = shop.box, uid_of(shop.box)
    command = a.spawn("instance", "exec", HOST, "--", "sh", "-c",
                      "trap 'echo last >words; exit' TERM; echo; while :; do sleep 0.05; done")
    command.stdout.readline()
    assert shop.upgrade("v2-crashes", status=4)["outcome"] == "undone"
    assert command.wait(PATIENCE) != 0 and (a.dir() / "words").read_text() == "last\n"
    shop.check_serves("v1")
    assert_private(a, uid)


def test_an_instance_gets_another_uid_on_a_box_that_has_given_its_own_away(cluster):
    a, b = (use_own_users(cluster.box(name)).start() for name in ("ie-1", "uk-1"))
    a.create()
    uid = uid_of(a)
    (b.data / "users").mkdir()
    (b.data / "users" / str(uid)).symlink_to("in_another")
    cluster.move(b)
    assert uid_of(b) != uid
    assert_private(b, uid_of(b))
    b.write(1)


def test_a_tenant_does_not_move_to_a_box_where_instances_share_a_user(cluster, a, b):
    a.rewire(app={"user": "per-instance"})
    assert "user: per-instance" in cluster.ops.refusal("move", "start", HOST, "--to", b.name)["error"]


def test_turning_it_on_and_off_takes_effect_at_each_instances_next_start(cluster):
    a = use_own_users(cluster.box("ie-1"), user="nobody")
    a.write_config(app={"health": {"http": None, "command": ["test", "-w", "app.db"], "interval": "100ms"}})
    a.start().create()
    a.create("--stopped", host=OTHER)
    until(a.serves)
    a.write(50)
    a.dir(OTHER).chmod(0o755)
    shell(a, "echo private >secret", OTHER)
    theirs = a.dir(OTHER) / "secret"
    shell(a, f"ln {theirs} hard; ln -s {theirs} soft; ln files/upload-50 twin")

    a.rewire(app={"user": "per-instance"})
    assert f"{HOST} still runs as a shared user" in warnings(a)
    assert shell(a, "id -u").stdout == f"{NOBODY}\n"
    until(lambda: a.dir(OTHER).stat().st_mode & 0o777 == 0o700)
    restart(a)
    assert "shared user" not in warnings(a) and "hard links outside its directory" in a.log()
    assert theirs.stat().st_uid == NOBODY != uid_of(a)
    (a.dir() / "hard").unlink()
    assert_private(a, uid_of(a))
    a.write(2)

    a.rewire(app={"user": "nobody"})
    assert shell(a, "id -u").stdout == f"{uid_of(a)}\n"
    restart(a)
    a.write(3)
    assert uid_of(a) == NOBODY and a.entries() == [2, 3, 50]
    until(lambda: cluster.view()["serving"] == "running")


def limited_box(cluster, parent):
    plugin = {"library": "runtime-process", "config": {"cgroup": str(parent)}}
    return cluster.box("ie-1", app={"limits": LIMITS}, plugins={"runtime-process": plugin})


def await_last_exit(box, wanted):
    until(lambda: shown(box)["last_exit"] == wanted, wanted)
    until(box.serves)


def test_limits_that_the_box_lacks_are_named_and_the_others_are_set(cluster):
    """A plain folder stands in for the cgroup, so that this runs on any kernel."""
    parent = cluster.root / "cgroup"
    a = limited_box(cluster, parent)
    assert "without its `limits` on memory, cpu, processes" in warnings(a)
    parent.mkdir()
    (parent / "cgroup.controllers").write_text("memory cpu\n")
    a.start().create()
    for said in (warnings(a), a.log()):
        assert "without its `limits` on processes on this box, as cgroup v2 does not offer" in said
    (group, ) = parent.glob(f"{HOST}@*")
    assert {path.name: path.read_text() for path in group.iterdir()} == {
        "memory.max": str(64 << 20), "cpu.max": "25000 100000", "cgroup.procs": str(shown(a)["pid"])
    }
    (group / "memory.events").write_text("oom 1\noom_kill 1\n")
    for wanted in ("out of memory, signal 9", "signal 9"):
        crash(a)
        await_last_exit(a, wanted)


@pytest.fixture
def cgroup():
    """A new group below this process's own. Ask for it before `cluster`, so that it outlasts the apps."""
    own = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())
    offered = own / "cgroup.subtree_control"
    if not offered.exists() or not {"memory", "cpu", "pids"} <= set(offered.read_text().split()):
        pytest.skip("this takes a cgroup v2 that passes on memory, cpu and pids")
    made = Path(tempfile.mkdtemp(prefix="rehome-test-", dir=own))
    yield made
    subprocess.run(["find", made, "-depth", "-type", "d", "-delete"], check=True)


def test_the_kernel_enforces_the_limits_on_the_app_and_its_commands(cgroup, cluster):
    a = limited_box(cluster, cgroup / "apps").start()
    assert "limits" not in warnings(a)
    a.create()
    (group, ) = (cgroup / "apps").glob(f"{HOST}@*")
    assert "fork" in shell(a, "for n in $(seq 30); do sleep 600 & done", status=2).stderr
    shell(a, f"until grep -q 'nr_throttled [1-9]' {group}/cpu.stat; do :; done")
    assert ledger.ask(a.port, "POST", "/sql", Sql="SELECT length(randomblob(200000000))") is None
    await_last_exit(a, "out of memory, signal 9")
    assert "out of memory" in a.run("logs", HOST).stdout
    a.rewire(app={"limits": {"memory": None}})
    crash(a)
    await_last_exit(a, "signal 9")
    assert (group / "memory.max").read_text() == "max\n"
    a.run("instance", "stop", HOST)
    assert not group.exists()
