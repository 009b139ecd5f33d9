"""`check` and the agent on set-ups that cannot work: a wrong store, key or name, and unshared locks."""
import os
import shutil
import socket
import subprocess

import pytest

from harness import HOST, editing, matching, rehome, snapshot, until

READERS = [["instance", "list"], ["box", "list"], ["move", "list"], ["move", "status", HOST], ["check"]]
SFTP_SERVER = "/usr/lib/openssh/sftp-server"
CREATE = ["instance", "create", HOST, "--app", "ledger"]


def problems_of(box):
    return " ".join(box.json("check", status=1)["problems"])


def assert_refused_everywhere(box, words):
    said = box.run("agent", status=1).stderr
    assert words in said and "is ready" not in said
    assert words in problems_of(box) and words in box.run(*CREATE, status=1).stderr
    # So the operator can mend the config, name and all.
    assert not (box.data / "disk.json").exists()


def with_other_key(cluster, name):
    rehome("keygen", cluster.root / f"{name}.txt")
    return cluster.box(name, key_file=str(cluster.root / f"{name}.txt"))


def test_a_mistyped_path_creates_no_second_store(cluster):
    box = cluster.box("a", store=f"file://{cluster.root}/stroe")
    for command in READERS:
        done = box.run(*command, status=1)
        assert "there is no store at" in done.stdout + done.stderr
    assert_refused_everywhere(box, "rehome store create")
    assert not (cluster.root / "stroe").exists()
    assert box.json("store", "create") == {"created": ["store"]}
    assert box.json("store", "create") == {"created": []}
    assert box.start().json("check")["ok"]


def test_a_mistyped_data_store_is_not_created_either(cluster):
    box = cluster.box("a", data_store=f"file://{cluster.root}/bluk")
    assert "the data store cannot be used: there is no store" in problems_of(box)
    assert "there is no store at" in box.run("agent", status=1).stderr
    assert not (cluster.root / "bluk").exists()


def test_a_mistyped_prefix_of_a_bucket_is_no_store(s3, minio):
    cluster = s3(minio)
    box = cluster.box("a", store=cluster.url("control").replace("/rehome?", "/rehome/typo?"))
    for command in READERS[:2]:
        assert "there is no store at" in box.run(*command, status=1).stderr
    assert_refused_everywhere(box, "there is no store at")
    assert cluster.keys("control") == ["deployment.json"]


def test_a_bucket_that_an_early_release_used_is_a_store(s3, minio):
    cluster = s3(minio)
    cluster.box("a").start()
    minio.ask("DELETE", f"/{cluster.buckets['control']}/rehome/deployment.json")
    assert cluster.box("b").start().json("check")["ok"]
    assert cluster.ops.json("store", "create") == {"created": []}


def test_an_agent_with_an_instance_starts_it_whatever_the_address_of_the_store(cluster, a):
    a.configure(store=f"file://{cluster.root}/stroe")
    until(lambda: "there is no store at" in a.log())
    assert a.serves() and not (cluster.root / "stroe").exists()


def test_a_store_that_is_not_mounted_is_not_created_anew(cluster, b):
    cluster.store.rename(cluster.root / "away")
    assert "has used that store before" in b.run("store", "create", status=1).stderr
    assert not cluster.store.exists()


def test_only_the_init_that_makes_the_key_creates_the_store(cluster):
    first, second = cluster.root / "one" / "rehome.yaml", cluster.root / "two" / "rehome.yaml"
    assert "created a new" in rehome("init", "--config", first, "--store", cluster.root / "new").stdout
    rehome("init", "--config", second, "--store", cluster.root / "nwe", "--key", first.with_name("key.txt"))
    assert "there is no store at" in rehome("check", "--config", second, status=1).stdout
    forgetful = rehome("init", "--config", cluster.root / "three" / "rehome.yaml", "--store", cluster.store)
    assert "is not the key of the deployment" in forgetful.stderr


def test_a_wrong_key_is_refused_even_before_any_box_has_joined(cluster):
    before = snapshot(cluster.store)
    stranger = with_other_key(cluster, "a")
    assert_refused_everywhere(stranger, "is not the key of the deployment")
    refused = stranger.run("token", "create", "ops", "--role", "operator", status=None)
    assert "is not the key of the deployment" in refused.stderr
    assert snapshot(cluster.store) == before


def test_without_a_recorded_key_the_fleet_decides(cluster, a, b):
    (cluster.store / "deployment.json").unlink()
    stranger = with_other_key(cluster, "c")
    assert_refused_everywhere(stranger, "is not the key of box ie-1")
    stranger.run("store", "create", status=1)
    b.stop()
    with editing(cluster.store / "fleet/uk-1.json") as entry:
        entry["key_fingerprint"] = "other"
    a.stop()
    assert "box uk-1 last ran with another key" in problems_of(a.start())
    b.start()
    assert a.json("check")["ok"] and a.json("store", "create") == {"created": []}
    assert "not the key of the deployment" in problems_of(stranger)


def test_a_wrong_key_keeps_an_agent_out_that_started_without_its_store(cluster, b):
    b.stop()
    rehome("keygen", cluster.root / "other.txt")
    away = cluster.store.rename(cluster.root / "away")
    entry = (away / "fleet/uk-1.json").read_bytes()
    b.configure(key_file=str(cluster.root / "other.txt"))
    b.start()
    away.rename(cluster.store)
    until(lambda: "is not the key of the deployment" in b.log())
    assert (cluster.store / "fleet/uk-1.json").read_bytes() == entry


def test_a_name_that_another_box_has_is_refused(cluster, b):
    twin = cluster.box("twin", box=b.name)
    assert_refused_everywhere(twin, "the box name uk-1 belongs to disk")
    twin.configure(box="uk-2")
    assert twin.start().json("check")["ok"]
    twin.write_config(box="uk-3")
    assert "belongs to box uk-2, not uk-3" in problems_of(twin)


@pytest.fixture
def view(cluster):
    """Mounts the store through FUSE, with locks and caches of its own as on another machine. Gives a URL."""
    folder = cluster.root / "view"

    def mount(program, *options, source=cluster.store, **streams):
        if os.geteuid() != 0 or not shutil.which(program) or not os.path.exists("/dev/fuse"):
            pytest.skip(f"this takes root, FUSE and {program}")
        folder.mkdir()
        cluster.own(subprocess.Popen([program, "-f", *options, source, folder], **streams))
        until(folder.is_mount)
        return f"file://{folder}"

    yield mount
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_store_on_sshfs_is_refused(cluster, view):
    if not os.path.exists(SFTP_SERVER):
        pytest.skip("this takes OpenSSH's sftp-server")
    one, other = socket.socketpair()
    with one, other:
        cluster.own(subprocess.Popen([SFTP_SERVER], stdin=one, stdout=one))
        url = view("sshfs", "-o", "passive", source=f":{cluster.store}", stdin=other, stdout=other)
    box = cluster.box("a", store=url)
    for said in (problems_of(box), box.run("agent", status=1).stderr, box.run(*CREATE, status=1).stderr,
                 box.run("store", "create", status=1).stderr):
        assert "(fuse.sshfs) does not share locks" in said
    assert not matching(cluster.store, "fleet/*") + matching(cluster.store, "records/*")


UNCACHED = "entry_timeout=0,negative_timeout=0,attr_timeout=0"
SHARED_LOCKS = ["--multithreaded", "--enable-lock-forwarding"]


def test_boxes_that_do_not_share_locks_find_that_out_and_nothing_moves(cluster, a, view):
    b = cluster.box("uk-1", store=view("bindfs", "-o", UNCACHED))
    assert "locks are not shared" in problems_of(b)
    b.start()
    until(lambda: "locks are not shared" in b.log())
    refusal = cluster.verb("start", "--to", b.name, status=3)
    assert refusal["code"] == "store_unproven" and "locks are not shared" in refusal["error"]
    assert "locks are not shared" in problems_of(a) and a.serves()

    b.configure(store=f"file://{cluster.store}")
    assert b.json("check")["ok"] and cluster.move(b)["last"]["outcome"] == "done"


def test_a_box_whose_reads_are_stale_finds_that_out(cluster, b, view):
    cached = "entry_timeout=1,negative_timeout=1,attr_timeout=1"
    box = cluster.box("a", store=view("bindfs", *SHARED_LOCKS, "-o", cached))
    assert "reads are stale" in problems_of(box)


def test_two_boxes_prove_a_sound_store_once_and_leave_nothing_else(cluster, a, b):
    proof = cluster.store / "proofs/ie-1/uk-1.json"
    until(proof.exists)
    made = proof.read_bytes()
    for box in (a, b):
        box.stop()
        box.start()
    assert proof.read_bytes() == made
    until(lambda: not matching(cluster.store, "probes/**/*"))
    proof.unlink()
    assert cluster.verb("start", "--to", b.name, status=3)["code"] == "store_unproven"
    assert a.json("check")["ok"] and cluster.move(b)["last"]["outcome"] == "done"
