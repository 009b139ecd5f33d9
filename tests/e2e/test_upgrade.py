"""`instance restart` and `upgrade`: no request fails, and a bad build is undone or else paged."""
import contextlib
import itertools
import json
import os
import shutil
import sqlite3
import threading

import pytest

import upgradable
from edges import Edge, Front
from harness import HOST, THOROUGH, editing, matching, replace, snapshot, until


class Shop:
    """Tenants of upgradable.py on one box, behind an edge unless `routed` is false."""
    def __init__(self, cluster, tenants=1, routed=True, soak="1s", mounted=False, **app):
        self.cluster, self.ops = cluster, cluster.ops
        self.program = shutil.copy(upgradable.__file__, cluster.root)
        first = cluster.ports.take_range(tenants + 1)
        app = {"command": ["{build}"], "builds": {"trust": [self.ops.run("build", "keygen").stdout.strip()]},
               "port": f"{first}-{first + tenants}", "health": {"soak": soak}, **app}
        self.box = cluster.box("ie-1", app=app).with_faults().recording("page")
        (self.box.root / "heard").touch()
        if mounted:
            cluster.mount(self.box.dir())
        self.front = Edge(cluster, "ie-1", box=self.box) if routed else Front(first)
        (self.front if routed else self.box).start()
        self.publish("v1", promote=True)
        self.hosts = [HOST] + [f"t{number}.example.com" for number in range(1, tenants)]
        for host in self.hosts:
            self.box.create(host=host)
        self.numbers, self.written = itertools.count(), {host: [] for host in self.hosts}

    def publish(self, version, promote=False):
        file = self.cluster.root / version
        file.write_text(f"#!/bin/sh\nBUILD={version} exec /usr/bin/python3 -S {self.program}\n")
        self.ops.run("build", "publish", "ledger", version, file)
        if promote:
            self.ops.run("build", "promote", "ledger", version)

    def write(self, host=HOST):
        """Gives the build that took the write. It never tries again."""
        number = next(self.numbers)
        with contextlib.closing(self.front.connect()) as connection:
            connection.request("POST", f"/{number}", b"", {"Host": host})
            response = connection.getresponse()
            assert response.status == 200, (host, response.read())
            self.written[host].append(number)
            return response.read().decode()

    @contextlib.contextmanager
    def under_load(self):
        stop, errors = threading.Event(), []

        def keep_writing(host):
            try:
                while not stop.wait(0.02 * len(self.hosts)):
                    self.write(host)
            except Exception as error:
                errors.append(error)

        threads = [threading.Thread(target=keep_writing, args=[host]) for host in self.hosts]
        for thread in threads:
            thread.start()
        try:
            until(lambda: errors or all(self.written.values()))
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        assert errors == []

    def check_serves(self, build, hosts=None):
        """With every write that was acknowledged, once."""
        for host in hosts or self.hosts:
            assert self.write(host) == build
            with contextlib.closing(sqlite3.connect(self.box.dir(host) / "shop.db")) as db:
                table = "orders" if build == "v1" else "purchases"
                assert sorted(n for n, in db.execute(f"SELECT n FROM {table}")) == sorted(self.written[host])

    def upgrade(self, version, status=0):
        self.publish(version)
        return self.ops.json("upgrade", HOST, "--to", version, status=status)

    def pages(self):
        return [page for page in self.box.heard("page") if page["rule"] == "upgrade-failed"]

    def pid(self):
        return self.box.json("instance", "show", HOST)["pid"]


def own_files(box):
    return {name: content for name, content in snapshot(box.dir()).items() if not name.startswith(".rehome")}


@pytest.fixture
def shop(cluster):
    return Shop(cluster)


def test_a_restart_from_another_machine_fails_no_request_and_counts_as_no_crash(shop):
    pids = {shop.pid()}
    with shop.under_load():
        for _ in range(5):
            assert shop.ops.json("instance", "restart", HOST)["outcome"] == "done"
            pids.add(shop.pid())
    assert len(pids) == 6 and shop.box.json("instance", "show", HOST)["restarts"] == 0
    shop.check_serves("v1")


def test_a_restart_applies_a_new_port_and_new_settings(cluster, a):
    a.port = cluster.free_port()
    a.rewire(app={"port": a.port})
    a.run("setting", "set", HOST, "COLOUR=green")
    cluster.ops.run("instance", "restart", HOST)
    assert a.environment()["COLOUR"] == "green"


def test_a_restart_that_could_not_end_in_a_start_stops_nothing(cluster, a):
    pid = a.json("instance", "show", HOST)["pid"]
    (a.home() / "marker.json").unlink()
    result = cluster.ops.json("instance", "restart", HOST, status=4)
    assert "marker is missing" in result["reason"] and a.json("instance", "show", HOST)["pid"] == pid


def test_a_restart_says_when_the_app_does_not_come_back(cluster, a):
    a.rewire(app={"command": ["/bin/false"]})
    assert "has not come back" in cluster.ops.run("instance", "restart", HOST, status=4).stdout


def test_a_restart_is_refused_for_a_stopped_or_moving_instance_or_a_box_with_no_agent(cluster, a, b):
    cluster.advance(b, "stopping")
    assert cluster.ops.refusal("instance", "restart", HOST)["code"] == "move_in_flight"
    cluster.abort()
    a.run("instance", "stop", HOST)
    assert "instance start" in cluster.ops.refusal("instance", "restart", HOST)["error"]
    a.stop()
    assert cluster.ops.refusal("instance", "restart", HOST)["code"] == "box_silent"


@pytest.mark.long
def test_a_bad_build_leaves_every_tenant_on_its_old_data_and_a_good_one_fails_no_request(cluster):
    shop = Shop(cluster, tenants=30 if THOROUGH else 6)
    with shop.under_load():
        shop.publish("v2-crashes.soon")
        hosts = shop.ops.json("upgrade", "--all", "--yes", "--to", "v2-crashes.soon", status=4)["hosts"]
        assert hosts[0]["result"]["outcome"] == "undone" and all(each["skipped"] for each in hosts[1:])
        assert {shop.write(host) for host in shop.hosts} == {"v1"}
        shop.publish("v3", promote=True)
        hosts = shop.ops.json("upgrade", "--app", "ledger", "--yes")["hosts"]
        assert [each["result"]["version"] for each in hosts] == ["v3"] * len(shop.hosts)
    shop.check_serves("v3")
    assert matching(shop.box.data, "staging/*") == [] and shop.pages() == []
    until(lambda: {each["executed"] for each in shop.ops.json("build", "list")["instances"]} == {"v3"})


@pytest.mark.every_case
@pytest.mark.parametrize("build, options", [
    ("v2-crashes", {}),
    ("v2-crashes", {"mounted": True}),
    ("v2-unhealthy", {"routed": False, "health": {"timeout": "3s", "soak": "0s"}}),
])
def test_an_undo_brings_back_every_file_and_parks_what_the_new_build_made(cluster, build, options):
    shop = Shop(cluster, exclude=["cache"], **options)
    shop.write()
    replace(shop.box.dir() / "cache/page", "kept")
    os.symlink("cache/page", shop.box.dir() / "link")
    before = own_files(shop.box)
    assert shop.upgrade(build, status=4)["outcome"] == "undone"
    assert own_files(shop.box) == before
    assert b"purchases" in shop.box.parked("data/shop.db")[0].read_bytes()
    shop.check_serves("v1")
    shop.upgrade("v3")
    shop.check_serves("v3")
    fates = {
        each["place"].split("-")[-2]: each["fate"]
        for each in shop.box.json("prune", "--older-than", "0s")["items"]}
    assert fates == {"before": "due", "failed": "kept"}


def test_a_build_that_opens_another_way_in_is_never_undone(cluster):
    other = cluster.free_port()
    shop = Shop(cluster, env={"OTHER_PORT": str(other)}, health={"timeout": "3s", "soak": "0s"})
    result = shop.upgrade("v2-listens.elsewhere", status=4)
    assert result["outcome"] == "failed" and "clients may have reached" in result["reason"]
    assert b"purchases" in (shop.box.dir() / "shop.db").read_bytes()


def test_a_volume_below_the_directory_keeps_an_upgrade_from_beginning(shop):
    shop.cluster.mount(shop.box.dir() / "uploads")
    assert "uploads is a mount point" in shop.upgrade("v2", status=4)["reason"]
    shop.check_serves("v1")


def test_a_restart_says_that_it_has_changed_the_build(shop):
    shop.publish("v2", promote=True)
    until(lambda: "/v2/" in os.readlink(shop.box.data / "builds/hosts" / HOST / "current"))
    assert "from v1 to v2" in shop.ops.json("instance", "restart", HOST)["reason"]


def test_a_box_that_comes_back_late_does_not_begin_an_upgrade(shop):
    shop.publish("v2")
    shop.box.kill()
    shop.ops.spawn("upgrade", HOST, "--to", "v2")
    until(lambda: shop.cluster.record()["restart"])
    with editing(shop.cluster.record_file()) as record:
        record["restart"]["requested_at"] = "2020-01-01T00:00:00.000Z"
    shop.box.start()
    assert "too long ago" in until(lambda: shop.cluster.record()["restart"]["reason"])
    shop.check_serves("v1")


def test_a_channel_does_not_bring_back_the_build_that_was_undone(shop):
    shop.publish("v2-crashes", promote=True)
    assert "build unhold" in shop.ops.json("upgrade", HOST, status=4)["reason"]
    shop.ops.run("instance", "restart", HOST)
    shop.check_serves("v1")


def test_the_writes_of_a_build_that_clients_have_reached_are_kept_and_it_is_paged(cluster):
    shop = Shop(cluster, soak="3s")
    shop.publish("v2-crashes.when.used")
    command = shop.ops.spawn("--json", "upgrade", HOST, "--to", "v2-crashes.when.used")
    until(lambda: shop.write() != "v1")
    result = json.loads(command.communicate()[0])
    assert (command.returncode, result["outcome"]) == (4, "failed")
    assert str(shop.box.parked("data")[0]) in result["reason"]
    until(lambda: shop.front.ask("/") == 200)
    shop.check_serves("v2-crashes.when.used")
    until(lambda: [page["firing"] for page in shop.pages()] == [True])
    shop.upgrade("v3")
    until(lambda: [page["firing"] for page in shop.pages()] == [True, False])


@pytest.mark.parametrize("build, outcome", [("v2-crashes", "undone"), ("v2-crashes.soon", "failed")])
def test_an_app_with_a_fixed_port_goes_back_only_if_it_never_listened(cluster, build, outcome):
    port = cluster.free_port()
    shop = Shop(cluster, port=port, env={"PORT": str(port)})
    assert shop.upgrade(build, status=4)["outcome"] == outcome


def test_an_upgrade_that_cannot_be_safe_is_refused_while_the_app_serves(shop):
    pid = shop.pid()
    assert shop.ops.refusal("upgrade", HOST, "--to", "v9")["code"] == "not_found"
    assert "already" in shop.ops.json("upgrade", HOST)["reason"]
    shop.write()
    with contextlib.closing(sqlite3.connect(shop.box.dir() / "shop.db")) as stray:
        stray.execute("SELECT * FROM orders")
        assert str(os.getpid()) in shop.upgrade("v2", status=4)["reason"]
    shop.ops.run("build", "pin", HOST)
    assert "pinned" in shop.upgrade("v3", status=4)["reason"]
    assert shop.pid() == pid
    shop.ops.run("build", "unpin", HOST)
    shop.ops.run("upgrade", HOST, "--to", "v3")
    assert "--allow-older" in shop.ops.json("upgrade", HOST, "--to", "v2", status=4)["reason"]
    shop.ops.run("upgrade", HOST, "--to", "v2", "--allow-older")
    shop.check_serves("v2")


@pytest.mark.every_case
@pytest.mark.parametrize("point, build, ends_on", [
    ("upgrade.stopping", "v2", "v1"),
    ("archive.copied", "v2", "v1"),
    ("upgrade.trying", "v2", "v1"),
    ("park.renamed", "v2-crashes", "v1"),
    ("upgrade.restoring", "v2-crashes", "v1"),
    ("upgrade.ended", "v2-crashes", "v1"),
    ("upgrade.serving", "v2", "v2"),
    ("upgrade.ended", "v2", "v2"),
])
def test_an_agent_that_is_killed_in_an_upgrade_ends_it_with_no_store(cluster, point, build, ends_on):
    shop = Shop(cluster, soak="0s")
    shop.write()
    shop.publish(build)
    replace(shop.box.faults / "points", "")
    replace(shop.box.faults / "kill", f"{point} 1")
    shop.ops.spawn("upgrade", HOST, "--to", build)
    until(lambda: shop.box.agent.poll() is not None)
    (shop.box.faults / "kill").unlink(missing_ok=True)
    cluster.store.rename(cluster.root / "away")
    shop.box.start()
    shop.check_serves(ends_on)
    (cluster.root / "away").rename(cluster.store)
    until(lambda: cluster.record()["restart"]["outcome"] != "pending")
    shop.ops.run("instance", "restart", HOST)
    shop.check_serves(ends_on)
    assert matching(shop.box.data, "staging/*") == []


def test_no_move_starts_and_no_standby_copy_is_made_while_the_new_build_is_on_trial(shop, b):
    shop.box.run("instance", "replicate", HOST, "--every", "100ms")
    until(lambda: shop.box.json("instance", "show", HOST)["standby_at"])
    shop.publish("v2-crashes")
    with shop.box.blocked_at("park.renamed"):
        command = shop.ops.spawn("upgrade", HOST, "--to", "v2-crashes")
        until(lambda: shop.box.parked("*"))
        blockers = shop.ops.json("move", "run", HOST, "--to", b.name, "--dry-run", status=3)["blockers"]
        assert "move_in_flight" in [each["code"] for each in blockers]
        shop.ops.run("export", HOST, shop.cluster.root / "copy")
    assert command.wait() == 4 and b"purchases" not in (shop.cluster.root / "copy/shop.db").read_bytes()
