"""What earlier releases stored opens whole, and what later ones store is refused."""
import fnmatch
import re
import sqlite3
import tarfile
from pathlib import Path

import pytest

from edges import Edge, is_listening
from evicting import EvictingEdge, assert_whole as assert_has_data
from harness import HOST, editing, matching, read_json, until
from paged import Pager, wired
from scenes import SERVICE, restore

HERE = Path(__file__).parent
SETS = sorted(folder.name for folder in HERE.iterdir() if folder.name.isdigit())
# Where each versioned struct is in a sample. No release writes a FlatIndex; the replica's tests open one.
FORMATS = {
    "Acknowledgement": "store/acks/*", "AppliedRounds": "*/staging/*/applied.json",
    "BuildCopy": "*/registry.db",
    "BuildState": "store/build-states/*", "Carry": "*/carry.json.age", "Chain": "*/chain.age",
    "Claims": "store/watch.json", "Decision": "*/decision.json", "DiskIdentity": "*/disk.json",
    "Entries": "*/journals/*.rollback.json", "Event": "*/outbox/events/*", "Fence": "*/fence.json",
    "Firing": "*/outbox/pages/*.json", "FleetEntry": "store/fleet/*",
    "LandingEntries": "*.landing.json",
    "Index": "*.state", "LaneWriter": "*/writer.json", "Lease": "store/leases/*",
    "Manifest": "store/builds/*/versions/*", "Marker": "*/marker.json", "MoveLock": "store/lock.json",
    "Record": "store/records/*", "Report": "store/moves/*/target.b.json", "Round": "*/seal.age",
    "Seal": "*/seal.age", "Serial": "store/serial", "StopReport": "*/stop.age",
    "StoredChannel": "store/builds/*/channels/*", "StoredSettings": "store/settings/*",
    "StoredToken": "store/tokens/*", "Tree": "*/process.json", "WiringNote": "*.wiring.json",
    "Deployment": "store/deployment.json", "StoreProof": "store/proofs/*",
    "Progress": "store/moves/*/progress.a.json", "FlatIndex": None, "Cordons": "store/cordons.json",
    "StandbyCopy": "store/standby/*", "Stopping": "*/stopping.json", "Usage": "*/usage.json",
    "ParkedNote": "*/parked.json", "SourceNotes": "*.source.json", "SealerNotes": "*.sealer.json",
    "SourceFacts": "*/facts.age", "CheckQuestion": "*.question.age", "CheckReply": "*.reply.age",
    "Notice": "*/outbox/notices/*", "SavedState": "*/edge/edge.json",
    "StoreMove": "store/records/store.moving", "StoreMoveAnswer": "store/store-moves/*/answers/*",
    "StoreRedirect": "*/data/store.json", "Migration": "etc/rehome/migration.json",
    "EvictedCopy": "store/evicted/*/copy.age", "UpgradeJournal": "*/upgrade.json",
    "SleepNote": "*/asleep/*",
}


def carry_on(cluster, scene):
    pager = Pager(cluster, "down").be(outcome=0)
    a, b = restore(scene, cluster, **wired(pager))
    return a.start(), b.start(), pager


def assert_whole(cluster, holder, pager, outcome):
    until(lambda: cluster.view()["serving"] == "running" and cluster.state() == "none")
    assert (cluster.record()["holder"], cluster.view()["last"]["outcome"]) == (holder.name, outcome)
    assert holder.entries() == [50, 51] and (holder.dir() / "files/upload-50").stat().st_size == 20000
    assert [holder.environment()[name] for name in ("GREETING", "COLOUR")] == ["hello", "green"]
    assert [timer["name"] for timer in holder.json("timer", "list", HOST)] == ["daily"]
    assert cluster.ops.json("build", "list")["instances"][0]["executed"] == "v1"
    assert [token["name"] for token in cluster.ops.json("token", "list")] == ["sample"]
    assert cluster.verb("log")[0]["step"] == "start"
    until(lambda: pager.taken("start-check"))
    assert not [box.name for box in cluster.boxes if re.search("unreadable|damaged", box.log())]


@pytest.mark.parametrize("number", SETS)
def test_a_stored_sealing_shows_its_progress_and_goes_on(cluster, number):
    a, b = restore(HERE / number / "sealing.tar.xz", cluster)
    progress = cluster.view()["progress"]
    assert (progress["box"], progress["activity"]) == ("a", "sending") and progress["bytes"] > 0
    a.start(), b.start()
    cluster.verb("follow")
    until(b.serves)
    assert b.entries() == [50]


@pytest.mark.parametrize("number", SETS)
def test_a_stored_offline_move_lands(cluster, number):
    _, b, pager = carry_on(cluster, HERE / number / "landing.tar.xz")
    cluster.verb("follow")
    assert_whole(cluster, b, pager, "done")
    assert matching(cluster.ops.data, "outbox/events/*")
    cluster.ops.start()
    until(lambda: not matching(cluster.ops.data, "outbox/events/*"))


@pytest.mark.parametrize("number", SETS)
def test_a_stored_rollback_brings_the_targets_writes_home(cluster, number):
    a, _, pager = carry_on(cluster, HERE / number / "returned.tar.xz")
    assert_whole(cluster, a, pager, "rolled_back")


@pytest.mark.parametrize("scene", sorted((HERE / "rebuilding").iterdir()), ids=lambda path: path.name)
def test_a_rollback_that_was_replacing_the_whole_copy_is_finished(cluster, scene):
    """Each was made with `scenes.rebuilding`, and is named after its fault point."""
    a, _, pager = carry_on(cluster, scene)
    assert_whole(cluster, a, pager, "rolled_back")
    # Once the second copy has landed, the app may have run on it.
    was_rebuilt = "journal.landed" in scene.name
    assert a.parked("data/local.conf") if was_rebuilt else (a.dir() / "local.conf").exists()


@pytest.mark.parametrize("number", SETS)
def test_a_stored_standby_copy_is_relocated_and_a_stored_service_moves(cluster, number):
    a, b = restore(HERE / number / "copied.tar.xz", cluster, **SERVICE)
    b.start()
    cluster.ops.run("relocate", HOST, "--to", b.name, "--yes")
    until(b.serves)
    assert b.entries() == [50, 51] and b.environment()["COLOUR"] == "green"
    a.start()
    cluster.ops.run("move", "run", "idle.example.com", "--to", b.name, "--offline")
    assert cluster.verb("start", "--to", a.name, status=3)["code"] == "box_cordoned"


@pytest.mark.parametrize("number", SETS)
def test_a_stored_open_move_finishes_and_the_note_on_its_parked_copy_is_read(cluster, number):
    a, b, _ = carry_on(cluster, HERE / number / "parked.tar.xz")
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.entries() == [50]
    # The archive has rounded the files' times.
    until(lambda: "has changed since it was parked" in a.run("prune").stdout)


@pytest.mark.parametrize("number", SETS)
def test_what_was_parked_without_a_note_is_kept(cluster, number):
    a, _, _ = carry_on(cluster, HERE / number / "parked.tar.xz")
    cluster.verb("follow")
    a.parked("parked.json")[0].unlink()
    until(lambda: "ever arrived anywhere else" in a.run("prune").stdout)


@pytest.mark.parametrize("scene", sorted(HERE.glob("*/asked.tar.xz")), ids=lambda path: path.parent.name)
def test_a_stored_question_is_answered_and_stored_facts_clear_the_stop(cluster, scene):
    a, b = restore(scene, cluster)
    b.start()
    until(lambda: matching(cluster.store, "checks/b/*.reply.age"))
    until(lambda: any(read_json(report)["findings"]["checked"]
                      for report in matching(cluster.store, "moves/*/*/target.b.json")))
    a.start()
    assert cluster.verb("follow")["last"]["outcome"] == "done" and b.entries() == [50]


def test_a_stored_key_fingerprint_and_proof_of_the_store_are_honoured(cluster):
    a, b = restore(HERE / "membership" / "joined.tar.xz", cluster)
    proof = (cluster.store / "proofs/a/b.json").read_bytes()
    a.start(), b.start()
    assert (cluster.store / "proofs/a/b.json").read_bytes() == proof
    cluster.ops.run("keygen", cluster.root / "other.txt")
    stranger = cluster.box("c", key_file=str(cluster.root / "other.txt"))
    assert "not the key of the deployment" in stranger.run("agent", status=1).stderr


def test_a_stored_notice_is_delivered(cluster):
    _, b = restore(HERE / "notices" / "unheard.tar.xz", cluster)
    b.recording("after_open").start()
    assert [moment["host"] for moment in until(lambda: b.heard("after_open"))] == [HOST]
    until(lambda: not matching(b.data, "outbox/notices/*"))


def test_a_stored_upgrade_is_undone(cluster):
    a, _ = restore(HERE / "upgrade" / "on_trial.tar.xz", cluster)
    a.start()
    until(lambda: cluster.record()["restart"]["outcome"] == "undone")
    assert a.serves() and a.entries() == [50]


def test_a_stored_stand_in_takes_its_port_again(cluster):
    a, _ = restore(HERE / "edge" / "forwarding.tar.xz", cluster)
    port = cluster.free_port()
    with editing(a.data / "edge/edge.json") as saved:
        saved["stand_ins"][0].update(port=port, addresses=[f"127.0.0.1:{port}"])
    Edge(cluster, "", box=a, stand_in=["ledger"]).start()
    until(lambda: is_listening(port))


def test_a_stored_evicted_copy_is_exported_and_restored(cluster):
    a, _ = restore(HERE / "eviction" / "evicted.tar.xz", cluster)
    cluster.ops.run("export", HOST, cluster.root / "out")
    assert_has_data(cluster.root / "out")
    a.write_config(app={"builds": None})
    edge = Edge(cluster, "", box=a)
    a.write_config(app={"command": EvictingEdge.command(cluster), "sleep": {"after": "1h"}})
    assert edge.start().ask("/healthz") == 200
    assert a.entries() == [50, 51]


def test_a_stored_redirect_leads_to_the_moved_store(cluster):
    a, _ = restore(HERE / "moved-store" / "moved_store.tar.xz", cluster)
    assert [box["box"] for box in a.json("box", "list")] == ["a", "b"]
    assert "is being moved to" in cluster.ops.run("store", "move", cluster.root / "third", status=3).stderr


def test_every_format_has_a_sample():
    source = "".join(path.read_text() for top in ("core", "plugins", "sdk")
                     for path in (HERE.parents[1] / top).rglob("*") if path.suffix in (".h", ".cpp"))
    versioned = re.findall(r"struct (\w+) \{\s+static constexpr int64_t format", source)
    assert set(versioned) == set(FORMATS)
    names = []
    for scene in HERE.glob("*/*.tar.xz"):
        with tarfile.open(scene) as archive:
            names += archive.getnames()
    assert [name for name, place in FORMATS.items() if place and not fnmatch.filter(names, place)] == []


@pytest.mark.parametrize("place", [
    "store/.rehome-store", "store/records/*", "store/fleet/b.json", "store/leases/*/a.json",
    "b/data/disk.json", "b/data/registry.db", "a/data/journals/*/*.source.json",
    "b/data/staging/**/applied.json", "a/data/outbox/pages/*/*.json"
])
def test_a_newer_format_is_refused_by_name_and_left_as_it_is(cluster, place):
    a, b = restore(HERE / "1" / "landing.tar.xz", cluster, **wired(Pager(cluster, "down").be(outcome=0)))
    file = next(cluster.root.glob(place))
    if file.suffix == ".db":
        sqlite3.connect(file).execute("PRAGMA user_version = 99").connection.close()
    else:
        with editing(file) as document:
            document["format"] = 99
    stored = file.read_bytes()
    with open(cluster.root / "log", "w") as log:
        for box in (a, b):
            box.spawn("agent", stdout=log, stderr=log)
    refusal = rf"{re.escape(file.name)}.* format 99.*upgrade rehome"
    until(lambda: re.search(refusal, (cluster.root / "log").read_text()))
    assert file.read_bytes() == stored
