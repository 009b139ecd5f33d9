"""An instance's directory that cannot be renamed moves by its entries."""
import os
import shutil
import stat
import subprocess

import pytest

from harness import HOST, matching, until
from live import Live


def volume(cluster, box):
    cluster.mount(box.dir())
    box.home().parent.chmod(0o711)
    (box.dir() / "lost+found").mkdir(mode=0o700)
    (box.dir() / "lost+found/orphan").write_text(box.name)


def is_emptied(box):
    """A database leaves a symlink that leads nowhere."""
    return sorted(path.name for path in box.dir().iterdir() if path.exists()) == [".rehome", "lost+found"]


@pytest.mark.parametrize("mode", [(), ("--offline", )], ids=["live", "offline"])
@pytest.mark.parametrize("mounted", ["a", "ab"])
def test_a_mount_point_moves_there_and_back(cluster, mounted, mode):
    a, b = cluster.box("a"), cluster.box("b")
    volumes = [box for box in (a, b) if box.name in mounted]
    for box in volumes:
        volume(cluster, box)
    a.start().create()
    b.start()
    a.write(1)
    a.dir().chmod(0o2750)
    for source, target, entry in ((a, b, 2), (b, a, 3)):
        assert cluster.verb("run", "--to", target.name, *mode)["left"] == []
        target.write(entry)
        assert target.entries() == list(range(1, entry + 1)) and source.parked("data/app.db")
        assert stat.S_IMODE(target.dir().stat().st_mode) == 0o2750
        assert is_emptied(source) if source in volumes else not source.dir().exists()
    assert [(box.dir() / "lost+found/orphan").read_text() for box in volumes] == list(mounted)


def test_a_dirty_rollback_lands_in_a_mount_point_and_keeps_what_it_replaces(cluster):
    live = Live(cluster, before_start=lambda box: volume(cluster, box))
    live.to_probing()
    live.b.write(2)
    cluster.verb("abort")
    assert live.end()["outcome"] == "rolled_back"
    until(live.a.serves)
    assert live.a.entries() == [1, 2] and is_emptied(live.b)
    assert live.a.parked("undo/*") and live.b.parked("data/app.db")


def test_what_a_mount_point_held_is_parked_and_an_abort_empties_it_again(cluster, a, b):
    volume(cluster, b)
    (b.dir() / "app.db-wal").write_text("old")
    cluster.advance(b, "landed")
    assert [path.read_text() for path in b.parked("data/app.db-wal")] == ["old"]
    cluster.abort()
    until(lambda: is_emptied(b))
    assert b.parked("data/app.db")


def test_a_mount_point_that_was_emptied_does_not_pass_for_the_instance(cluster, b):
    a = cluster.box("a")
    volume(cluster, a)
    a.start().create()
    record, marker = cluster.record_file().read_bytes(), (a.home() / "marker.json").read_bytes()
    cluster.move(b)
    b.run("instance", "stop", HOST)
    until(lambda: not b.serves())
    with a.away(), b.away():
        cluster.record_file().write_bytes(record)
        (a.home() / "marker.json").write_bytes(marker)
    until(lambda: "is missing" in a.log())
    assert is_emptied(a)


def test_a_workshop_that_the_app_has_taken_is_taken_back_and_a_symlink_is_not_followed(cluster, b):
    a = cluster.box("a", app={"user": "nobody"})
    volume(cluster, a)
    a.start().create()
    subprocess.run(["chown", "-R", "nobody", a.dir()], check=True)
    cluster.move(b)
    workshop = a.dir() / ".rehome"
    assert [path.owner() for path in (workshop, workshop / "parked")] == ["root", "root"]

    (outside := cluster.root / "outside").mkdir()
    shutil.rmtree(workshop / "staging")
    (workshop / "staging").symlink_to(outside)
    view = cluster.verb("run", "--to", a.name, status=4)
    assert "is in the way" in view["last"]["reason"] and matching(outside, "*") == [] and b.serves()


def test_a_mount_point_with_another_in_it_is_left_with_a_reason(cluster, b):
    a = cluster.box("a")
    volume(cluster, a)
    a.start().create("--stopped")
    cluster.mount(a.dir() / "uploads")
    (a.dir() / "uploads/file").write_text("kept")
    assert "uploads, a mount point" in cluster.verb("run", "--to", b.name, status=4)["last"]["reason"]
    (left, ) = cluster.move(b)["left"]
    assert left["path"] == str(a.dir()) and "mount point" in left["reason"]
    assert (a.dir() / "uploads/file").read_text() == (b.dir() / "uploads/file").read_text() == "kept"


def test_the_reserved_names_of_an_ordinary_directory_stay_behind_with_a_note(cluster, a, b):
    for name in (".rehome", "lost+found", "files/lost+found"):
        (a.dir() / name).parent.mkdir(exist_ok=True)
        (a.dir() / name).write_text("kept")
    assert [os.path.basename(left["path"]) for left in cluster.move(b)["left"]] == [".rehome", "lost+found"]
    assert (b.dir() / "files/lost+found").exists() and a.parked("data/lost+found")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_dir_whose_parent_the_agent_may_not_write_to_moves_by_its_entries(cluster, a, b):
    (b.root / "srv").mkdir(mode=0o555)
    b.configure(app={"dir": "srv/shop"})
    assert "may not write to" in cluster.move(b, status=3)["error"]
    (b.root / "srv").chmod(0o755)
    (b.root / "srv/shop").mkdir()
    (b.root / "srv").chmod(0o555)
    b.configure()
    cluster.move(b)
    assert (b.root / "srv/shop/app.db").exists()
