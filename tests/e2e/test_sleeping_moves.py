"""Moves and drains of sleeping instances, with an edge on each box."""
import concurrent.futures

import pytest

import standby
from harness import HOST, IN_LANDING, read_json, until
from sleeping import SleepyEdge, await_asleep, note_of
from test_builds import Shop

# It notes each of its starts, and then runs the real app.
NOTING = 'echo "$REHOME_HOST $BOX" >> $WITNESS/starts; {before} exec /usr/bin/python3 -S {program}'


class Site:
    """`source` has `count` sleeping ledgers, each of which has the entry 1. `before` runs at each start."""
    def __init__(self, cluster, count=1, before="", ports=4, **app):
        self.cluster, self.hosts = cluster, [HOST, *(f"t{n}.example.com" for n in range(1, count))]
        command = ["/bin/sh", "-c", NOTING.format(before=before, program=cluster.root / "ledger.py")]
        self.source, self.target = (
            SleepyEdge(cluster, name, {"command": command, "databases": None, "box_env": {"BOX": name}, **app},
                       ports=size) for name, size in (("ie-1", count), ("uk-1", ports)))
        for edge in (self.source, self.target):
            edge.box.with_faults()
            edge.start()
        for host in self.hosts:
            self.source.create(host)
            assert self.write(1, host) == 200
        self.source.put_to_sleep()
        until(lambda: all(self.source.served(host).get("asleep") for host in self.hosts))
        (cluster.witness / "starts").write_text("")

    def write(self, n, host=HOST):
        return self.source.ask(f"/write/{n}", "POST", host=host)

    def starts(self):
        """The box of each start since the instances fell asleep."""
        return [line.split()[1] for line in (self.cluster.witness / "starts").read_text().splitlines()]

    def move(self, *options, **keywords):
        return self.cluster.verb("run", "--to", "uk-1", *options, **keywords)

    def drain(self, *options, **keywords):
        return self.cluster.ops.json("box", "drain", "ie-1", "--to", "uk-1", *options, **keywords)

    def check_sleeps_on(self, edge, host=HOST):
        """It does, and a request wakes it on its data."""
        await_asleep(edge.box, host)
        until(lambda: edge.served(host).get("asleep"))
        before = self.starts()
        assert self.write(2, host) == 200
        assert self.starts() == [*before, edge.box.name]
        assert standby.entries(edge.box.dir(host))[:2] == [1, 2]
        lease = read_json(self.cluster.store / "leases" / host / f"{edge.box.name}.json")
        assert lease["state"] == "taken"


@pytest.mark.parametrize("options, starts", [([], ["uk-1"]), (["--offline"], [])])
def test_only_a_live_move_starts_it_and_only_on_the_target_where_it_sleeps_again(cluster, options, starts):
    site = Site(cluster)
    since = note_of(site.source.box)["since"]
    assert site.move(*options)["last"]["outcome"] == "done"
    assert (await_asleep(site.target.box)["since"] == since) == (not starts)
    assert site.starts() == starts and note_of(site.source.box) is None
    site.check_sleeps_on(site.target)


def test_it_runs_on_a_target_whose_app_does_not_sleep(cluster):
    site = Site(cluster)
    site.target.box.rewire(app={"sleep": None})
    site.move("--offline")
    assert (site.starts(), cluster.view()["serving"]) == (["uk-1"], "running")


@pytest.mark.parametrize("mode", [[], ["--offline"]])
def test_it_sleeps_on_after_an_abort(cluster, mode):
    site = Site(cluster)
    with site.target.box.blocked_at(IN_LANDING if mode else "landing.placed"):
        cluster.ops.spawn("move", "run", HOST, "--to", "uk-1", *mode)
        until(lambda: cluster.state() == "landing")
        cluster.verb("abort")
    cluster.ops.run("move", "finish", HOST, "--wait", status=None)
    until(lambda: cluster.state() == "none")
    assert site.starts() == []
    site.check_sleeps_on(site.source)


@pytest.mark.parametrize("failure, keeps_changes", [
    ("exit 3", None), ("touch changed; exit 3", False), ("touch changed $WITNESS/sick-$PORT", True)])
def test_it_sleeps_on_after_a_rollback(cluster, failure, keeps_changes):
    site = Site(cluster, before=f"if [ $BOX = uk-1 ]; then {failure}; fi;")
    site.target.box.rewire(app={"health": {"timeout": "3s"}})
    assert site.move(status=4)["last"]["outcome"] == "rolled_back"
    assert site.starts() == ["uk-1"]
    if keeps_changes is False:
        assert "the instance sleeps" in cluster.record()["last"]["warning"]
    if keeps_changes is not True:
        assert not (site.source.box.dir() / "changed").exists()
    else:
        assert any(box.dir().joinpath("changed").exists() or box.parked("data/changed")
                   for box in (site.source.box, site.target.box))
    site.check_sleeps_on(site.source)


@pytest.mark.parametrize("point, state, starts", [
    ("landing.journal.begun", "preparing", ["uk-1", "ie-1", "uk-1"]),
    ("landing.placed", "landing", ["uk-1", "uk-1"]), ("landing.asleep", "open", ["uk-1", "uk-1"])])
def test_requests_in_a_drain_are_served_by_one_copy(cluster, point, state, starts):
    """The first instance proves the app, so that the second is not probed unless it has woken."""
    site = Site(cluster, 2)
    cluster.ops.run("move", "run", site.hosts[1], "--to", "uk-1")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        with site.target.box.blocked_at(point):
            drain = pool.submit(site.drain)
            until(lambda: cluster.state() == state)
            answers = [pool.submit(site.write, n) for n in range(2, 7)]
            until(lambda: all(answer.done() for answer in answers) or sum(
                edge.metric("held_requests") for edge in (site.source, site.target)) >= 5)
        assert [answer.result() for answer in answers] == [200] * 5 and drain.result()["ok"]
    assert standby.entries(site.target.box.dir()) == [1, 2, 3, 4, 5, 6]
    assert site.starts() == starts


@pytest.mark.parametrize("options, probes", [([], 1), (["--offline"], 0)])
def test_a_drain_moves_sleepers_together_past_max_moves_and_the_targets_ports(cluster, options, probes):
    site = Site(cluster, 6, ports=2)
    report = site.drain(*options)
    assert (report["moved"], site.starts()) == (6, ["uk-1"] * probes)
    moves = sorted((move["started_at"], move["ended_at"]) for host in site.hosts
                   for move in cluster.record(host)["recent"])
    assert moves[2][0] < moves[1][1], "the moves did not overlap"
    for host in site.hosts[-2:]:
        site.check_sleeps_on(site.target, host)


def test_a_drain_sends_no_more_sleepers_after_a_probe_has_failed(cluster):
    site = Site(cluster, 3, before="[ $BOX = ie-1 ] &&")
    report = site.drain(status=4)
    assert sorted(each["result"] for each in report["instances"]) == ["back", "waiting", "waiting"]
    assert site.starts() == ["uk-1"]


def test_a_new_config_on_the_target_is_proven_again(cluster):
    site = Site(cluster, 2, before='[ -z "$BROKEN" ] &&')
    site.move()
    site.target.box.rewire(app={"box_env": {"BROKEN": "yes"}})
    assert [each["result"] for each in site.drain(status=4)["instances"]] == ["back"]


def test_it_stays_asleep_through_a_relocation(cluster):
    site = Site(cluster, replication="1h")
    site.source.box.kill()
    cluster.ops.configure(moves={"silent_after": "2s"})
    until(lambda: cluster.view()["serving"] == "unknown")
    standby.relocate(cluster)
    cluster.ops.configure(moves={"silent_after": "10m"})
    assert site.starts() == []
    site.source = site.target
    site.check_sleeps_on(site.target)


def test_each_build_is_proven_once_and_promotions_and_pins_count_from_the_next_wake(cluster):
    shop = Shop(cluster)
    site = Site(cluster, 3, **shop.app)
    pinned, following, _ = site.hosts

    def ran():
        return [line.split()[0] for line in (cluster.witness / "ran").read_text().splitlines()][3:]

    def wake(host):
        assert site.write(2, host) == 200
        return ran()[-1]

    shop.wish("pin")
    shop.release("v2")
    site.drain("--parallel", 1)
    assert sorted(ran()) == ["v1", "v2"]
    site.target.put_to_sleep()

    shop.release("v3")
    until((site.target.box.data / "builds/apps/ledger/v3").exists)
    assert [wake(host) for host in site.hosts] == ["v1", "v3", "v3"]
    site.target.put_to_sleep()
    until(lambda: {each["host"]: each["executed"]
                   for each in cluster.ops.json("build", "list")["instances"]}[following] == "v3")
    shop.wish("unpin")
    assert site.write(3, pinned) == 200 and ran()[-4:] == ["v1", "v3", "v3", "v3"]
