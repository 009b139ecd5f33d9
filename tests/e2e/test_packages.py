"""The packages, unpacked far from the checkout."""
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
from harness import BUILD, SANITIZERS, Cluster
from live import Live
from test_sdk import ROOT, assert_delivers_a_page, shell, shell_blocks

TARBALL = os.environ.get("REHOME_TEST_TARBALL")


def output_of(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def install(line, folder, prefix=""):
    """A line of the page on installing, with the packages in `folder`."""
    command = shell_blocks(ROOT / "docs/install.md")[0].splitlines()[line]
    for theirs, ours in [("build/packages/", ""), ("/usr/local", f"'{prefix}'"), ("./dev build &&", ""),
                         ("--install build", f"--install {BUILD}"), ("apt ", "apt --simulate ")]:
        command = command.replace(theirs, ours)
    return shell(command, folder)


def check_debs(folder, use):
    assert re.search("^Inst rehome ", install(0, folder), re.MULTILINE)
    debs = [next(folder.glob(f"{name}_*.deb")) for name in ("rehome", "rehome-dev")]
    depends = output_of("dpkg-deb", "-f", debs[0], "Depends")
    assert {"libsqlite3-0", "libssl3"} < set(re.findall(r"lib[\w.+-]+", depends))
    for deb in debs:
        output_of("dpkg-deb", "-x", deb, folder / "root")
    usr = folder / "root/usr"
    for path in ("share/man/man1/rehome.1.gz", "share/bash-completion/completions/rehome",
                 "share/rehome/rehome.lua", "share/rehome/page/index.html",
                 "share/doc/rehome/docs/runbook.md"):
        assert (usr / path).is_file(), path
    unit = usr / "lib/systemd/system/rehome-agent.service"
    assert 'ExecStart="/usr/bin/rehome" agent' in unit.read_text()
    shell(f"cmake -S {usr}/share/rehome/examples/c -B pager -DCMAKE_PREFIX_PATH={usr}", folder)
    shell("cmake --build pager", folder)
    assert_delivers_a_page(use(usr), next(folder.glob("pager/*.so")))
    needed = output_of("dpkg-deb", "-f", debs[1], "Depends")
    assert {"libexpected-dev", "libfmt-dev", "libssl-dev"} < set(re.findall(r"lib[\w.+-]+", needed))
    shell(f"cmake -S {usr}/share/rehome/examples/sealer -B sealer -DCMAKE_PREFIX_PATH={usr}", folder)
    shell("cmake --build sealer", folder)
    live = Live(use(usr), plugins={"mine": {"library": str(folder / "sealer/my-sealer.so")}},
                before_start=lambda box: box.configure(hooks={"sealer": "mine"}))
    live.run()
    live.assert_only(live.b, [1])


@pytest.fixture
def use(tmp_path, monkeypatch, request):
    """Takes a prefix, and gives a cluster that runs the rehome in it."""
    def cluster_of(prefix):
        monkeypatch.setattr(harness, "REHOME", prefix / "bin/rehome")
        cluster = Cluster()
        request.addfinalizer(cluster.close)
        return cluster

    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    return cluster_of


@pytest.mark.long
@pytest.mark.skipif(bool(SANITIZERS), reason="a sanitized build is not packaged")
@pytest.mark.thorough
def test_the_debs_move_an_app_and_their_sdk_builds_a_pager(tmp_path, use):
    assert len(output_of(ROOT / ".ci/package", BUILD, tmp_path).splitlines()) == 2
    check_debs(tmp_path, use)
    install(2, tmp_path, tmp_path / "installed")
    assert output_of(tmp_path / "installed/bin/rehome", "--version").startswith("rehome ")


@pytest.mark.skipif(not TARBALL, reason="./dev test --all builds the tarball, if micromamba is there")
def test_the_tarball_moves_an_app_with_no_library_of_the_system_but_glibc(tmp_path, use):
    shutil.copy(TARBALL, tmp_path)
    prefix = tmp_path / "any where"
    prefix.mkdir()
    install(1, tmp_path, prefix)
    pin = hashlib.sha256((prefix / "lib/rehome/archive.so").read_bytes()).hexdigest()
    live = Live(use(prefix), plugins={"archive": {"library": "archive", "sha256": pin}})
    live.run()
    live.assert_only(live.b, [1])
    maps = Path(f"/proc/{live.b.agent.pid}/maps").read_text()
    loaded = re.findall(r"/.*\.so[.\d]*$", maps, re.MULTILINE)
    foreign = {Path(path).name.split(".")[0] for path in loaded if not path.startswith(str(prefix))}
    foreign = {name for name in foreign if not name.startswith("memfd")}
    assert {name for name in foreign if not name.startswith("ld-")} <= {
        "libc", "libm", "libresolv", "libdl", "libpthread", "librt", "faults", "recorder"}
