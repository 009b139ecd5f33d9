"""An instance that has slept for long keeps only its copy in the store, and that copy is never at risk."""
import concurrent.futures
import os
import shutil
import socket
import subprocess

import pytest

import ledger
from evicting import WRITTEN, EvictingEdge, assert_whole, evicted_objects, files_with_metadata
from harness import HOST, editing, fake, matching, read_json, rehome, replace, sample, snapshot, until
from outages import fill
from sleeping import await_asleep, note_of, starts
from standby import export, relocate, replicate


@pytest.fixture
def edge(cluster):
    made = EvictingEdge(cluster, "ie-1")
    made.box.with_faults()
    return made.start().with_data()


@pytest.fixture
def other(cluster):
    return EvictingEdge(cluster, "uk-1").start()


def pruned(box, *options):
    return box.json("prune", "--older-than", "0s", "--yes", *options)["items"]


def await_failed_wake(edge, part):
    assert edge.ask("/healthz") == 503
    until(lambda: part in edge.served().get("problem", ""), part)


def test_the_data_leaves_the_disk_and_a_request_brings_all_of_it_back(cluster, edge):
    box, folder = edge.box, edge.box.dir()
    (folder / "empty").mkdir(0o750)
    (folder / "link").symlink_to("files/upload-50")
    os.link(folder / "files/upload-50", folder / "second-name")
    before, key = files_with_metadata(folder), edge.ask("/env")["REHOME_INSTANCE_KEY"]
    with socket.socket(socket.AF_UNIX) as left_behind:
        left_behind.bind(str(folder / "s"))
    edge.evict()
    assert not folder.exists() and not matching(box.data, "parked/*") and not matching(box.data, "journals/*")
    assert not matching(box.data, "staging/*") and not matching(box.data, "lanes/*")
    assert cluster.record()["format"] == 2 and cluster.record()["eviction"]["bytes"] > 20000

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: edge.ask("/healthz"), range(8))) == {200}
    edge.assert_serves_all()
    assert starts(box) == 2 and files_with_metadata(folder) == before
    assert edge.ask("/env")["REHOME_INSTANCE_KEY"] == key and cluster.record()["format"] == 1
    until(lambda: not evicted_objects(cluster) and not matching(box.data, "journals/*"))

    edge.write(52)
    edge.evict().assert_serves_all(WRITTEN + [52])


@pytest.mark.skipif(os.geteuid() != 0, reason="a user for each instance takes root")
def test_a_tenants_data_comes_back_as_its_own_and_private(cluster):
    edge = EvictingEdge(cluster, "ie-1", app={"user": "per-instance"}).start().with_data()
    before = edge.box.dir().stat()
    edge.evict().box.run("instance", "stop", HOST)
    edge.box.run("instance", "start", HOST)
    edge.write(52)
    after = edge.box.dir().stat()
    assert (after.st_uid, after.st_mode) == (before.st_uid, before.st_mode) and after.st_uid != 0
    edge.assert_serves_all(WRITTEN + [52])


def test_the_data_store_and_the_key_are_enough_to_get_the_data_back(cluster):
    edge, bulk = EvictingEdge(cluster, "ie-1"), cluster.root / "bulk"
    edge.box.write_config(data_store=f"file://{bulk}")
    edge.start().with_data().evict().box.stop()
    shutil.rmtree(cluster.store)
    lane = matching(bulk, f"evicted/{HOST}/*")[0].name
    rehome("export", HOST, cluster.root / "out", "--store", bulk, "--key", cluster.key, "--evicted", lane)
    assert_whole(cluster.root / "out")


def test_a_timer_restores_it(edge):
    edge.evict()
    edge.box.run("timer", "add", HOST, "soon", "--every", "200ms", "--post", "/timer/soon")
    until(lambda: starts(edge.box) == 2 and ledger.query(edge.box.dir(), "SELECT 1 FROM firings"))
    assert_whole(edge.box.dir())


def test_a_volume_of_its_own_is_emptied_and_is_not_restored_to_while_it_is_unmounted(cluster):
    edge = EvictingEdge(cluster, "ie-1")
    folder, aside = edge.box.dir(), cluster.root / "aside"
    cluster.mount(folder)
    edge.start().with_data().evict()
    assert not [path for path in folder.rglob("*") if path.is_file()]
    aside.mkdir()
    subprocess.run(["mount", "--bind", folder, aside], check=True)
    cluster.mounts.append(aside)
    subprocess.run(["umount", folder], check=True)
    try:
        await_failed_wake(edge, "its volume is not mounted")
    finally:
        subprocess.run(["mount", "--bind", aside, folder], check=True)
    edge.assert_serves_all()


def add_outside_link(folder):
    (folder / "odd").touch()
    os.link(folder / "odd", folder.parent / "elsewhere")


OBSTACLES = {
    "`exclude` leaves it out": lambda folder: (folder / "odd.cache").write_text("only here"),
    "is a FIFO": lambda folder: os.mkfifo(folder / "odd"),
    "has a hard link outside": add_outside_link,
    "has a name that no copy takes": lambda folder: (folder / "lost+found").write_text("only here"),
    "is not in the copy": lambda folder: replace(folder / ".app.db-litestream/unsent", "only here"),
}


@pytest.mark.parametrize("reason", list(OBSTACLES)[:1] + sample(list(OBSTACLES)[1:], 1))
def test_what_a_copy_would_not_bring_back_keeps_the_data_and_is_logged_once(cluster, edge, reason):
    box, folder = edge.box, edge.box.dir()
    box.rewire(app={"exclude": ["*.cache"]})
    edge.put_to_sleep()
    own = set(folder.iterdir())
    OBSTACLES[reason](folder)
    before = snapshot(folder)
    edge.allow_eviction()
    edge.await_obstacle(reason)
    until(lambda: not evicted_objects(cluster))
    assert snapshot(folder) == before and not cluster.record().get("eviction")
    with box.away():
        pass
    for path in set(folder.iterdir()) - own:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    edge.await_evicted()
    assert box.log().count("it is not evicted") == 1


def test_a_mount_or_a_reader_inside_keeps_the_data_until_it_is_gone(cluster, edge):
    folder = edge.put_to_sleep().box.dir()
    with open(folder / "files/upload-50", "rb"):
        edge.allow_eviction()
        edge.await_obstacle("a process has files/upload-50 open")
        cluster.mount(folder / "volume")
    edge.await_obstacle("volume is a mount point")
    subprocess.run(["umount", cluster.mounts.pop()], check=True)
    edge.await_evicted()


def test_a_fleet_with_an_older_box_evicts_nothing(cluster, edge, other):
    other.box.stop()
    with editing(cluster.store / "fleet/uk-1.json") as entry:
        del entry["knows_eviction"]
    edge.put_to_sleep().allow_eviction()
    edge.await_obstacle("box uk-1 runs rehome")
    other.box.start()
    edge.await_evicted()


def fault_script(point, command):
    """A `fault` hook that runs a shell command each time that a fault point is passed."""
    return {"exec": ["/bin/sh", "-c", f"grep -q '{point}\"' && {{ {command}; }}; exit 0"]}


def at_point(box, point, command):
    box.rewire(hooks={"fault": fault_script(point, command)})


@pytest.mark.parametrize("harm", sample(["printf x | dd conv=notrunc bs=1 seek=300 of=$f", "rm $f"], 1))
def test_a_copy_that_the_store_damages_or_loses_is_not_relied_on(cluster, edge, harm):
    segments = f"{cluster.store}/evicted/*/*/*/files-*"
    at_point(edge.box, "journal.sent", f"for f in {segments}; do {harm}; done")
    edge.put_to_sleep().allow_eviction()
    edge.await_obstacle("the store has not given its copy back")
    assert note_of(edge.box)["eviction_retry_at"]
    edge.assert_serves_all()


def test_a_write_during_the_copy_is_kept(cluster, edge):
    late = edge.box.dir() / "files/late"
    at_point(edge.box, "eviction.store", f"test -e {late} || echo late > {late}")
    edge.put_to_sleep().allow_eviction()
    edge.await_evicted()
    assert "its data has changed while it was copied" in edge.box.log()
    edge.assert_serves_all()
    assert late.read_text() == "late\n"


def test_a_write_at_the_last_moment_is_parked_and_not_deleted(edge):
    at_point(edge.box, "eviction.marker", f"echo late > {edge.box.dir()}/files/late")
    edge.put_to_sleep().allow_eviction()
    edge.await_obstacle("it has changed since it was copied")
    edge.assert_serves_all()
    pruned(edge.box)
    assert [path.read_text() for path in edge.box.parked("data/files/late")] == ["late\n"]


@pytest.mark.parametrize("what", ["request", "answer"])
def test_a_record_write_with_an_unknown_outcome_loses_nothing(cluster, edge, what):
    box = edge.put_to_sleep().box
    box.rewire(
        plugins={"lossy": {"library": fake("lossy-store"), "config": {"loses": "records/", "what": what}}},
        hooks={"store.put": "lossy"})
    edge.allow_eviction()
    until(lambda: note_of(box)["eviction_obstacle"] or note_of(box)["is_eviction_complete"])
    assert box.dir().exists() or cluster.record()["eviction"]
    box.rewire(hooks={"store.put": None})
    edge.assert_serves_all()


@pytest.mark.parametrize("pattern", sample(["copy.age", "db-*", "files-*"], 1))
def test_a_damaged_or_missing_copy_fails_the_wake_and_an_empty_directory_is_never_started_on(
        cluster, edge, pattern):
    box = edge.evict().box
    victim = evicted_objects(cluster, pattern)[0]
    content = victim.read_bytes()
    victim.unlink() if pattern == "copy.age" else replace(victim, content[:-1] + bytes([content[-1] ^ 1]))
    box.dir().mkdir()
    await_failed_wake(edge, "it is evicted, and cannot be restored")
    assert starts(box) == 1 and not list(box.dir().iterdir())
    replace(victim, content)
    (box.dir() / "stray").write_text("found")
    edge.assert_serves_all()
    assert box.parked("data/stray")


def test_nothing_starts_without_the_store_even_by_force_or_without_the_note(cluster, edge):
    box = edge.evict().box
    box.dir().mkdir()
    hidden = cluster.store.rename(cluster.root / "hidden")
    assert edge.ask("/healthz") == 503
    assert "it is evicted" in box.refusal("instance", "force-start", HOST, "--yes")["error"]
    marker = read_json(box.home() / "marker.json")
    assert (marker["generation"], marker["checked_in_boot"]) == (0, "")
    with box.away():
        (box.data / "asleep" / HOST).unlink()
    assert starts(box) == 1
    hidden.rename(cluster.store)
    edge.assert_serves_all()


def test_a_full_disk_fails_the_wake_until_there_is_room(cluster):
    edge = EvictingEdge(cluster, "ie-1", app={"dir": str(cluster.root / "volume/{host}")})
    cluster.mount(cluster.root / "volume", "8m")
    edge.start().with_data().evict()
    fill(cluster.root / "volume")
    await_failed_wake(edge, "the disk has no room")
    (cluster.root / "volume/filler").unlink()
    until(lambda: edge.ask("/healthz") == 200)
    assert_whole(cluster.root / "volume" / HOST)


def test_no_command_takes_the_only_copy_away(cluster, edge):
    box = edge.box
    replicate(box)
    edge.evict()
    stored = snapshot(cluster.store / "evicted")
    box.run("instance", "replicate", HOST, "--off")
    box.run("instance", "stop", HOST)
    kept = [each["reason"] for each in pruned(box, "--discard", HOST) if "evicted/" in each["place"]]
    assert kept == ["it is the only copy of an evicted instance"]
    assert export(cluster, "out")["copy"] == "evicted"
    assert_whole(cluster.root / "out")
    assert snapshot(cluster.store / "evicted") == stored and not box.dir().exists()
    cluster.ops.run("store", "move", cluster.root / "second")
    cluster.store = cluster.root / "second"
    until(lambda: box.run("instance", "start", HOST, status=None).returncode == 0)
    edge.assert_serves_all()


def test_a_deleted_instance_stays_in_the_store_until_it_is_discarded(cluster, edge):
    box, key = edge.box, edge.ask("/env")["REHOME_INSTANCE_KEY"]
    edge.evict()
    lane = cluster.record()["eviction"]["lane"]["id"]
    assert "rehome export" in box.run("instance", "delete", HOST).stderr
    pruned(box)
    export(cluster, "first", "--env-file", cluster.root / "env")
    assert_whole(cluster.root / "first")
    assert (cluster.root / "env.key").read_text().strip() == key

    edge.create()
    pruned(box)
    assert lane in export(cluster, "second", status=3)["error"]
    export(cluster, "second", "--evicted", lane)
    assert_whole(cluster.root / "second")
    pruned(box, "--discard", HOST)
    assert not evicted_objects(cluster)


def test_a_move_takes_it_from_the_store_with_its_current_variables_and_holds_requests(cluster, edge, other):
    box = edge.evict().box
    box.run("setting", "set", HOST, "COLOUR=green")
    box.run("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    replace(box.home() / "app.env", "GREETING=hello\n")
    assert cluster.verb("run", "--to", "uk-1", "--dry-run")["ok"]
    assert "is evicted" in cluster.verb("stage", "--to", "uk-1", status=3)["error"]
    other.box.with_faults()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with other.box.blocked_at("landing.placed"):
            cluster.verb("start", "--to", "uk-1")
            held = pool.submit(edge.ask, "/write/52", "POST")
            until(lambda: edge.metric("held_requests") + other.metric("held_requests") > 0)
        assert held.result() == 200
    until(lambda: cluster.state() == "none")
    other.assert_serves_all(WRITTEN + [52])
    assert [other.ask("/env")[name] for name in ("COLOUR", "GREETING")] == ["green", "hello"]
    assert [timer["name"] for timer in other.box.json("timer", "list", HOST)] == ["daily"]
    assert starts(box) == 1 and not box.parked("data") and "restored" not in box.log()
    until(lambda: pruned(box) and not evicted_objects(cluster))


def test_a_target_that_cannot_take_it_gives_it_back_evicted(cluster, edge, other):
    other.box.rewire(app={"env": {"DIFFERENT": "here"}})
    edge.evict()
    assert cluster.verb("run", "--to", "uk-1", status=4)["last"]["outcome"] == "aborted"
    pruned(edge.box)
    assert cluster.record()["eviction"] and not edge.box.dir().exists()
    edge.assert_serves_all()
    until(lambda: not evicted_objects(cluster))


def test_a_stopped_instance_moves_and_stays_stopped(cluster, edge, other):
    edge.evict().box.run("instance", "stop", HOST)
    edge.box.run("setting", "set", HOST, "COLOUR=green")
    assert cluster.verb("run", "--to", "uk-1")["serving"] == "stopped"
    assert_whole(other.box.dir())


def test_a_drain_leaves_it_asleep_on_the_target(cluster, edge, other):
    edge.evict()
    assert cluster.ops.json("box", "drain", "ie-1", "--to", "uk-1")["ok"]
    await_asleep(other.box)
    assert starts(edge.box) == 1 and starts(other.box) == 0
    other.evict().assert_serves_all()


def test_a_wake_and_a_move_race_with_one_winner_and_no_write_lost(cluster, edge, other):
    entries, holder, target = list(WRITTEN), edge, other
    for n in range(60, 63):
        holder.evict()
        move = cluster.ops.spawn("move", "run", HOST, "--to", target.box.name)
        # The first request comes at once, and the others once the move has touched the record.
        revision = cluster.record()["revision"]
        until(lambda: n == 60 or cluster.record()["revision"] > revision or move.poll() is not None)
        holder.write(n)
        entries.append(n)
        assert move.wait() == 0, move.stderr.read()
        target.assert_serves_all(entries)
        until(lambda: not holder.box.registry("SELECT 1 FROM instances") and not holder.served())
        holder, target = target, holder


def test_a_request_whose_restore_loses_to_a_move_is_served_by_the_target(cluster, edge, other):
    def hold_at(name):
        return f"touch {cluster.root}/{name}; until [ -e {cluster.root}/{name}.go ]; do sleep 0.02; done"

    edge.evict()
    at_point(edge.box, "eviction.placed", hold_at("restoring"))
    cluster.ops.configure(hooks={"fault": fault_script("standby.seal", hold_at("sealing"))})
    move = cluster.ops.spawn("move", "run", HOST, "--to", "uk-1")
    until((cluster.root / "sealing").exists)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        held = pool.submit(edge.ask, "/write/52", "POST")
        until((cluster.root / "restoring").exists)
        other.box.stop()
        (cluster.root / "sealing.go").touch()
        until(lambda: cluster.state() == "landing")
        (cluster.root / "restoring.go").touch()
        until(lambda: "restored" in edge.box.log())
        other.start()
        assert held.result() == 200
    assert move.wait() == 0 and starts(edge.box) == 1 and not edge.box.json("page", "list")
    other.assert_serves_all(WRITTEN + [52])


@pytest.mark.parametrize("how", ["recover", "relocate after forget"])
def test_a_dead_box_loses_no_write_and_starts_nothing_when_it_returns(cluster, edge, other, how):
    box = edge.box
    replicate(box, "1h")
    edge.write(52)
    edge.evict()
    box.stop()
    cluster.ops.run("setting", "set", HOST, "COLOUR=green")
    if how == "recover":
        done = cluster.ops.run("box", "recover", "ie-1", "--to", "uk-1", "--yes")
        assert "nothing, as it is evicted" in done.stderr
    else:
        cluster.ops.run("box", "forget", "ie-1")
        assert relocate(cluster)["last"]["warning"] == ""
    other.assert_serves_all(WRITTEN + [52])
    assert other.ask("/env")["COLOUR"] == "green"
    box.start()
    until(lambda: box.parked("marker.json"))
    assert starts(box) == 1


@pytest.mark.parametrize("moves", [False, True], ids=["wake", "move"])
def test_a_copy_is_found_after_its_data_store_has_been_given_another_address(cluster, other, moves):
    edge = EvictingEdge(cluster, "ie-1")
    edge.box.write_config(data_store=f"file://{cluster.root}/old")
    edge.start().with_data().evict().box.stop()
    (cluster.root / "old").rename(cluster.root / "new")
    edge.box.write_config(data_store=f"file://{cluster.root}/new")
    edge.start()
    edge.box.run("export", HOST, cluster.root / "out")
    assert_whole(cluster.root / "out")
    if moves:
        cluster.verb("run", "--to", "uk-1")
    (other if moves else edge).assert_serves_all()


def test_a_lost_record_is_rebuilt_with_its_eviction(cluster, edge):
    box = edge.evict().box
    with box.away():
        cluster.record_file().unlink()
        pruned(box, "--discard", HOST)
        box.run("instance", "rebuild-records", "--claim", HOST, "--yes")
    edge.assert_serves_all()


def revive(box):
    """Returns whether the agent had been killed."""
    if box.agent.poll() is None:
        return False
    box.start()
    return True


def test_an_eviction_and_a_restore_survive_a_kill_at_every_fault_point(cluster, edge):
    box, kills = edge.put_to_sleep().box, []

    def outlives(condition):
        def is_done():
            if box.agent.poll() is not None:
                kills.append(box.dir().exists())
                assert box.dir().exists() or (cluster.record()["eviction"] and evicted_objects(cluster))
            return not revive(box) and condition()

        until(is_done, patience=600)

    with box.away():
        box.write_config(app={"sleep": {"evict_after": "50ms"}})
        (box.faults / "sweep").touch()
    outlives(lambda: note_of(box)["is_eviction_complete"])
    assert not box.dir().exists() and not matching(box.data, "parked/*/*") and len(kills) > 12
    with concurrent.futures.ThreadPoolExecutor() as pool:
        woken = pool.submit(edge.ask, "/healthz")
        outlives(
            lambda: woken.done() and not evicted_objects(cluster) and not matching(box.data, "journals/*"))
    (box.faults / "sweep").unlink()
    revive(box)
    edge.assert_serves_all()
    assert woken.result() == 200 and len(kills) > 18
    assert not matching(box.data, "staging/*") and not matching(box.data, "parked/*/*")


KILLS = [(point, then) for point in ("eviction.store", "eviction.note", "store.put/records",
                                     "eviction.marker", "eviction.vacate", "eviction.doomed")
         for then in ("wake", "move", "delete")]


@pytest.mark.parametrize("point, then", sample(KILLS, 2))
def test_a_half_done_eviction_is_followed_by_a_wake_a_move_or_a_deletion(cluster, edge, other, point, then):
    box = edge.put_to_sleep().box
    at_point(box, point, f"kill -9 {box.agent.pid}")
    box.write_config(app={"sleep": {"evict_after": "50ms"}})
    box.run("reload", status=None)
    box.agent.wait()
    box.write_config(app={"sleep": {"evict_after": None}}, hooks={"fault": None})
    if then == "delete":
        box.run("instance", "delete", HOST, "--no-wait")
    box.start()
    pruned(box)
    if then == "wake":
        edge.assert_serves_all()
    elif then == "move":
        cluster.verb("run", "--to", "uk-1")
        other.assert_serves_all()
    else:
        until(lambda: box.parked("marker.json"))
        pruned(box)
        if cluster.record().get("eviction"):
            export(cluster, "out")
        assert_whole(cluster.root / "out" if cluster.record().get("eviction") else box.parked("data")[0])
