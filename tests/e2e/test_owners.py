"""Owners, ACLs and file capabilities arrive as they were, and nobody gains access on the way."""
import os
import stat
import subprocess
from pathlib import Path

import pytest

import standby
from harness import HOST, until
from live import Live
from test_services import in_charge, services  # noqa: F401

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="giving files away takes root")

CONTAINER = 100472
ALICE, BOB = 54001, 54002
BOTH_WAYS = pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])


def run(*command):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


def permissions(top):
    """Each path's owner, mode, ACLs and capability."""
    return {
        str(path.relative_to(top)):
        ((found := path.lstat()).st_uid, found.st_gid, stat.S_IMODE(found.st_mode),
         {name: os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False)})
        for path in [top, *top.rglob("*")] if not path.name.startswith("app.db-")
    }


def owners(top):
    return {each[:2] for each in permissions(top).values()}


def acl(path):
    return run("getfacl", "--numeric", "--omit-header", path).split()


def fill_with_acls(top):
    (top / "secret").write_text("for two people")
    (top / "secret").chmod(0o600)
    run("setfacl", "-m", f"u:{ALICE}:rw", top / "secret")
    (top / "shared").mkdir()
    (top / "shared" / "from-before").write_text("has no ACL")
    run("setfacl", "-m", f"g:{BOB}:rx,d:g:{BOB}:rwx", top / "shared")
    (top / "server").write_text("a program")
    run("setcap", "cap_net_bind_service=ep", top / "server")
    assert acl(top / "secret") == ["user::rw-", f"user:{ALICE}:rw-", "group::---", "mask::rw-", "other::---"]


def give_accounts(box, **ids):
    """The box's agent sees these users, each with a group of its own, beside the machine's."""
    for table, row in (("passwd", "{0}:x:{1}:{1}::/:/bin/false\n"), ("group", "{0}:x:{1}:\n")):
        rows = "".join(row.format(name, number) for name, number in ids.items())
        (box.root / table).write_text(Path("/etc", table).read_text() + rows)
    script = 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group && exec "$@"'
    box.launcher = ["unshare", "--mount", "sh", "-c", script, box.root]
    box.configure()


def as_container(cluster, pair, uid_on_target=CONTAINER):
    old, new = pair
    for each in pair:
        each.box.write_config(app={"user": None})
    old.ctl("stop")
    run("chown", "-R", f"{CONTAINER}:{CONTAINER}", old.dir)
    for lock in cluster.witness.iterdir():
        lock.chmod(0o666)
    (old.box.root / "user").write_text(str(CONTAINER))
    (new.box.root / "user").write_text(str(uid_on_target))
    old.ctl("start")
    until(old.box.serves)
    in_charge(cluster, pair)
    return old, new


def move(cluster, box, *options, **keywords):
    return cluster.verb("run", "--to", box.name, *options, **keywords)


def plan(cluster, box):
    return cluster.ops.run("move", "run", HOST, "--to", box.name, "--dry-run").stdout


@BOTH_WAYS
def test_a_container_keeps_its_number_and_writes_on_the_target(cluster, services, mode):  # noqa: F811
    _, new = as_container(cluster, services)
    assert f"the user {CONTAINER} keeps its number" in plan(cluster, new.box)
    move(cluster, new.box, *mode)
    new.box.write(2)
    assert new.entries() == [1, 2] and owners(new.dir) == {(CONTAINER, CONTAINER)}


def test_an_app_that_cannot_write_on_the_target_goes_back_until_given_a_user(cluster, services):  # noqa: F811
    old, new = as_container(cluster, services, uid_on_target=ALICE)
    # With a rollback journal and its tables in place, the app starts without writing.
    for each in (old, new):
        with open(each.box.root / "unit.env", "a") as variables:
            variables.write("JOURNAL_MODE=DELETE\n")
    cluster.ops.run("instance", "stop", HOST)
    until(lambda: not old.pid())
    cluster.ops.run("instance", "start", HOST)
    until(old.box.serves)
    last = move(cluster, new.box, status=4)["last"]
    assert f"runs as uid {ALICE}, which may not write the database {new.dir}/app.db" in last["reason"]
    until(old.box.serves)
    old.box.write(2)
    new.box.configure(app={"user": str(ALICE)})
    move(cluster, new.box)
    new.box.write(3)
    assert new.entries() == [1, 2, 3] and owners(new.dir) == {(ALICE, ALICE)}


def test_a_database_that_the_app_only_reads_does_not_hold_a_move_up(cluster):
    def read_reference(box):
        box.write_config(app={"user": str(ALICE), "env": {"ALSO_OPEN": "reference.db"}})

    live = Live(cluster, read_reference)
    (live.a.dir() / "reference.db").chmod(0o444)
    live.run()
    live.assert_only(live.b, [1])


@pytest.mark.parametrize("user, ids", [("65532", (65532, 65532)), (65532, (65532, 65532)),
                                       ("65532:472", (65532, 472)), ("nobody:472", (65534, 472))])
def test_a_user_may_be_a_number_without_an_account(cluster, user, ids):
    live = Live(cluster, lambda box: box.write_config(app={"user": user}))
    live.run()
    live.b.write(50)
    assert owners(live.b.dir()) == {ids}


@pytest.mark.parametrize("user", ["472:", ":472", "472:no-such-group", "-1", "4294967295", "4294967296"])
def test_a_user_that_means_nobody_is_refused(cluster, user):
    box = cluster.box("a", app={"user": user})
    assert f"{user} does not exist" in box.refusal("instance", "create", HOST, "--app", "ledger")["error"]


def test_the_apps_user_takes_the_files_but_another_group_stays(cluster):
    live = Live(cluster, lambda box: box.write_config(app={"user": "nobody"}))
    run("chgrp", "www-data", live.a.dir() / "files")
    before = permissions(live.a.dir())
    live.run()
    assert permissions(live.b.dir()) == before


@BOTH_WAYS
def test_acls_and_capabilities_arrive_and_the_targets_default_acl_adds_nothing(live, mode):
    fill_with_acls(live.a.dir())
    run("setfacl", "-m", f"u:{ALICE}:r", live.a.dir() / "app.db")
    run("setfacl", "-R", "-m", f"d:u:{BOB}:rwx", live.b.data)
    before = permissions(live.a.dir())
    move(live.cluster, live.b, *mode)
    assert permissions(live.b.dir()) == before


def test_an_acl_that_changes_after_the_first_round_arrives_as_it_is_at_the_stop(live):
    fill_with_acls(live.a.dir())
    live.to_preparing()
    run("setfacl", "-x", f"u:{ALICE}", "-m", f"u:{BOB}:rw", live.a.dir() / "secret")
    run("setfacl", "-b", live.a.dir() / "shared")
    run("setcap", "-r", live.a.dir() / "server")
    before = permissions(live.a.dir())
    live.unblock()
    assert live.end()["outcome"] == "done" and permissions(live.b.dir()) == before


def test_a_rollback_brings_the_targets_acls_home(live):
    fill_with_acls(live.a.dir())
    live.to_probing()
    run("setfacl", "-b", live.b.dir() / "secret")
    (live.b.dir() / "shared" / "new").write_text("inherits an ACL")
    (live.b.dir() / "server").write_text("another program")
    run("setcap", "cap_net_raw=ep", live.b.dir() / "server")
    before = permissions(live.b.dir())
    live.cluster.verb("abort")
    live.assert_only(live.a, [1])
    assert permissions(live.a.dir()) == before


def without_user(live):
    for box in (live.a, live.b):
        box.write_config(app={"user": None})


def test_a_name_counts_for_more_than_its_number_in_owners_and_acls(live):
    without_user(live)
    give_accounts(live.a, alice=ALICE, bob=BOB)
    give_accounts(live.b, alice=BOB, bob=ALICE)
    fill_with_acls(live.a.dir())
    os.chown(live.a.dir() / "files", ALICE, BOB)
    assert f"the user alice ({ALICE}) goes by its name, and becomes {BOB}" in plan(live.cluster, live.b)
    live.run()
    assert permissions(live.b.dir())["files"][:2] == (BOB, ALICE)
    assert f"user:{BOB}:rw-" in acl(live.b.dir() / "secret")
    assert f"default:group:{ALICE}:rwx" in acl(live.b.dir() / "shared")


def assert_refused_before_the_stop(live, mode, words):
    process = (live.a.data / "run" / HOST / "process.json").read_text()
    for options in (["--dry-run"], []):
        done = live.cluster.ops.run("move", "run", HOST, "--to", live.b.name, *mode, *options, status=None)
        assert done.returncode != 0 and words in done.stdout + done.stderr
    assert (live.a.data / "run" / HOST / "process.json").read_text() == process and live.a.serves()


@BOTH_WAYS
def test_files_do_not_go_to_a_stranger_who_has_their_owners_number(live, mode):
    without_user(live)
    give_accounts(live.a, alice=ALICE)
    give_accounts(live.b, mallory=ALICE)
    os.chown(live.a.dir() / "files", ALICE, 0)
    assert_refused_before_the_stop(live, mode, "gives that number to mallory")


@BOTH_WAYS
def test_a_target_that_cannot_keep_a_capability_says_so_before_the_stop(cluster, mode):
    def as_nobody(box):
        if box.name == "ie-1":
            cluster.drop_root()

    live = Live(cluster, as_nobody)
    fill_with_acls(live.a.dir())
    run("chown", "nobody", live.a.dir() / "secret")
    assert_refused_before_the_stop(live, mode, "cannot keep the capability of")


def test_create_from_keeps_acls_or_refuses(cluster):
    old = cluster.root / "old"
    old.mkdir()
    fill_with_acls(old)
    box = cluster.box("a")
    box.create("--from", old, "--stopped")
    assert permissions(box.dir()) == permissions(old)

    cluster.mount(cluster.root / "plain", kind="ramfs")
    box = cluster.box("b", app={"dir": str(cluster.root / "plain" / "data")}, moves={"reserve": "0B"})
    done = box.run("instance", "create", "other.example.com", "--app", "ledger", "--from", old, status=None)
    assert done.returncode != 0 and "cannot keep the ACL" in done.stderr
    assert not list((cluster.root / "plain").rglob("secret"))


def test_an_export_keeps_owners_and_acls_or_else_is_private(cluster, a):
    fill_with_acls(a.dir())
    os.chown(a.dir() / "files", CONTAINER, CONTAINER)
    a.dir().chmod(0o755)
    standby.replicate(a)
    assert standby.export(cluster, "out")["warnings"] == []
    assert permissions(cluster.root / "out") == permissions(a.dir())

    cluster.mount(cluster.root / "plain", kind="ramfs")
    warned = {Path(each["path"]).name for each in standby.export(cluster, "plain/out")["warnings"]}
    assert {"secret", "shared", "out"} <= warned
    assert (cluster.root / "plain/out/secret").read_text() == "for two people"
    assert permissions(cluster.root / "plain/out")["."][:3] == (0, 0, 0o700)


def test_an_app_that_starts_as_root_keeps_the_owners_of_its_files(cluster, b):
    old = cluster.root / "old"
    old.mkdir()
    (old / "tool").write_text("a program")
    os.chown(old / "tool", CONTAINER, CONTAINER)
    (old / "tool").chmod(0o4755)
    a = cluster.box("ie-1", region="ie").start()
    a.create("--from", old)
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
    assert permissions(b.dir())["tool"] == (CONTAINER, CONTAINER, 0o4755, {})


@pytest.mark.parametrize("mode, bit", [(0o4755, "setuid"), (0o2755, "setgid")])
def test_a_program_never_comes_to_run_as_another_account(cluster, a, b, mode, bit):
    old = cluster.root / "old"
    old.mkdir()
    for tool in (old / "tool", a.dir() / "tool"):
        tool.write_text("a program")
        os.chown(tool, CONTAINER, CONTAINER)
        tool.chmod(mode)
    b.configure(app={"user": str(ALICE)})
    reason = f"tool is {bit} for {CONTAINER}, and would come to run as {ALICE}"
    refused = b.run("instance", "create", "new.example.com", "--app", "ledger", "--from", old, status=None)
    assert refused.returncode != 0 and reason in refused.stderr
    last = cluster.verb("run", "--to", b.name, status=4)["last"]
    assert reason in last["reason"] and last["pause_ms"] is None
