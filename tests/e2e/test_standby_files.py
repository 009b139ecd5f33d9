"""What a standby copy guarantees of ordinary files, and of its own segments."""
import mmap
import os
import subprocess

import pytest

from harness import replace, until
from standby import await_copy, entries, export, lanes, replicate

# Writes one number to the start of the file and then to its end, so the two never differ by more than one.
COUNTER = """import itertools, os, sys, time
file = os.open(sys.argv[1], os.O_WRONLY)
for n in itertools.count(1):
    for offset in (0, os.fstat(file).st_size - 8):
        os.pwrite(file, n.to_bytes(8), offset)
    time.sleep(float(sys.argv[2]))
"""


def keep_overwriting(cluster, path, size, rest):
    path.write_bytes(bytes(8) + os.urandom(size) + bytes(8))
    cluster.own(subprocess.Popen(["/usr/bin/python3", "-c", COUNTER, path, str(rest)]))
    until(lambda: path.read_bytes()[:8] != bytes(8))


@pytest.mark.thorough
def test_a_file_that_is_overwritten_in_place_is_copied_as_of_one_moment(cluster, a):
    keep_overwriting(cluster, a.dir() / "files" / "counter", 2 << 20, rest=0.015)
    replicate(a)
    for number in range(15):
        await_copy(cluster)
        warnings = export(cluster, f"out-{number}")["warnings"]
        copied = (cluster.root / f"out-{number}" / "files" / "counter").read_bytes()
        assert warnings or int.from_bytes(copied[:8]) - int.from_bytes(copied[-8:]) in (0, 1)


def test_a_file_that_never_holds_still_is_named_and_does_not_hold_up_the_copy(cluster, a):
    keep_overwriting(cluster, a.dir() / "files" / "counter", 20 << 20, rest=0.0005)
    with open(a.dir() / "files" / "log", "w") as log:
        cluster.own(subprocess.Popen(["/bin/sh", "-c", "while echo line; do sleep 0.001; done"], stdout=log))
    cluster.box("uk-1", region="uk").start()
    cluster.verb("stage", "--to", "uk")
    assert "add --staged" in export(cluster, "refused", status=3)["error"]
    assert export(cluster, "staged", "--staged")["copy"] == "staged"
    replicate(a, "1h")
    assert [each["path"] for each in export(cluster, "out")["warnings"]] == ["files/counter"]
    assert entries(cluster.root / "out") == [1] and "has them torn: files/counter" in a.log()


def test_a_segment_that_is_damaged_in_place_is_noticed_and_the_copy_is_sent_anew(cluster, a):
    replicate(a)
    await_copy(cluster)
    [damaged] = lanes(cluster)
    segment = cluster.staged("db-*")[0]
    replace(segment, segment.read_bytes()[:-1] + bytes([segment.read_bytes()[-1] ^ 1]))
    until(lambda: (now := lanes(cluster)) and damaged not in now, "a new lane")
    export(cluster, "out")
    assert entries(cluster.root / "out") == [1]


def test_a_mapped_write_on_an_overlay_over_tmpfs_reaches_the_copy(cluster):
    layers, merged = cluster.root / "layers", cluster.root / "merged"
    cluster.mount(layers)
    for folder in (layers / "lower", layers / "upper", layers / "work", merged):
        folder.mkdir()
    options = f"lowerdir={layers}/lower,upperdir={layers}/upper,workdir={layers}/work"
    if subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", merged]).returncode != 0:
        pytest.skip("this kernel has no overlayfs")
    cluster.mounts.append(merged)
    a = cluster.box("ie-1", app={"dir": f"{merged}/{{host}}"}).start()
    a.create()
    [files] = merged.glob("*/files")
    (files / "mapped").write_bytes(b"before")
    replicate(a)
    for _ in range(2):
        await_copy(cluster)
    with open(files / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        # After a read, tmpfs lets the page be written without a fault, and so without a new timestamp.
        mapping[:] = mapping[:].upper()
    await_copy(cluster)
    export(cluster, "out")
    assert (cluster.root / "out" / "files" / "mapped").read_bytes() == b"BEFORE"
