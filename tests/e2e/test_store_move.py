"""`rehome store move`."""
import os
import signal

import pytest

from harness import HOST, matching, read_json, until
from s3_servers import KEYS
from sshd import Sshd

MARK = b"This object has been moved"


def give_keys(monkeypatch):
    """To the agents and commands that start from now on."""
    for name, value in KEYS.items():
        monkeypatch.setenv(f"AWS_{name.upper()}", value)


def pid_of(box):
    return box.json("instance", "show", HOST)["pid"]


def test_the_store_moves_with_no_app_stopped_and_the_old_one_takes_no_write(cluster, a, b):
    cluster.ops.run("setting", "set", HOST, "COLOUR=blue")
    a.run("instance", "replicate", HOST, "--every", "100ms")
    until(lambda: a.json("instance", "show", HOST)["standby_at"])
    load, pid, old, new = cluster.load(a, b), pid_of(a), cluster.store, cluster.root / "new"
    assert a.json("store", "move", new)["late"] == []
    assert (old / "records" / f"{HOST}.json").read_bytes().startswith(MARK)
    assert "the store has moved" in cluster.ops.run("instance", "stop", HOST, status=1).stderr

    old.rename(cluster.root / "retired")
    cluster.store = new
    cluster.ops.write_config(store=str(new))
    until(lambda: all(box.log().count("is ready") == 2 for box in (a, b)))
    assert pid_of(a) == pid and "COLOUR" in a.run("setting", "list", HOST).stdout
    cluster.ops.run("export", HOST, cluster.root / "exported")
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
    load.stop()
    assert load.lost(b.dir()) == []


def test_the_box_that_gets_a_store_over_ssh_uses_its_directory(cluster, a):
    sshd, new = Sshd(cluster), cluster.root / "new"
    for box in (a, cluster.ops):
        box.configure(plugins=sshd.plugins())
    cluster.ops.run("store", "move", sshd.url(new))
    assert read_json(a.data / "store.json")["to"] == f"file://{new}"
    cluster.ops.write_config(store=sshd.url(new))
    cluster.ops.run("instance", "stop", HOST)
    assert not a.serves()


def test_the_store_moves_into_a_bucket(cluster, minio, monkeypatch):
    give_keys(monkeypatch)
    a, url = cluster.box("ie-1").start(), minio.url(minio.new_bucket("moved"))
    a.create()
    a.run("store", "move", url)
    until(lambda: a.log().count("is ready") == 2)
    a.run("instance", "stop", HOST)
    assert not a.serves()


def test_nothing_changes_unless_every_box_can_follow(cluster, a, b, minio, monkeypatch):
    record = cluster.record_file().read_bytes()
    with b.away():
        assert cluster.ops.refusal("store", "move", cluster.root / "new")["code"] == "box_silent"
    cluster.box("us-1", store=str(cluster.root / "used")).run("store", "create")
    assert cluster.ops.refusal("store", "move", cluster.root / "used")["code"] == "already_exists"
    give_keys(monkeypatch)
    without_keys = cluster.ops.run("store", "move", minio.url(minio.new_bucket("unreached")), status=1)
    assert "box ie-1 cannot use the new store" in without_keys.stderr
    assert cluster.record_file().read_bytes() == record
    cluster.verb("start", "--to", b.name, "--offline")
    assert cluster.ops.refusal("store", "move", cluster.root / "new")["code"] == "move_in_flight"


@pytest.mark.parametrize("point", ["lock", "deployment", "fleet", "records"])
@pytest.mark.every_case
def test_a_move_that_is_cut_short_keeps_apps_running_and_is_finished_by_the_same_command(cluster, a, point):
    new, record = cluster.root / "new", cluster.record()
    key = {"fleet": "fleet/ie-1", "records": f"records/{HOST}"}.get(point, point)
    hold = f"! grep -qs '{MARK.decode()}' {cluster.store}/{key}.json || sleep 600"
    cluster.ops.write_config(hooks={"fault": {"exec": ["/bin/sh", "-c", hold], "timeout": "20m"}})
    command = cluster.ops.spawn("store", "move", str(new))
    until(lambda: any(path.read_bytes().startswith(MARK) for path in matching(cluster.store, f"{key}.json")))
    command.kill()
    cluster.ops.write_config(hooks={"fault": None})

    os.kill(read_json(a.data / "run" / HOST / "process.json")["main"]["pid"], signal.SIGKILL)
    until(lambda: a.log().count("started as process") == 2 and a.serves())
    assert a.run("instance", "create", "new.example.com", "--app", "ledger", status=None).returncode != 0
    cluster.ops.run("store", "move", new)
    assert read_json(new / "records" / f"{HOST}.json") == record
    until(lambda: a.run("check", status=None).returncode == 0)
