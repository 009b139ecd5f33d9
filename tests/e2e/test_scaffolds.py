"""Each kind of `plugin new`, from an installed prefix: it builds, verifies, and takes part in a real move."""
import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness import HOST, merged, read_json, rehome, replace, until
from live import Live
from pagers import Server, read_request, status
from test_sdk import STRICT, installed, links_the_kit, path_with, prefix, shell, shell_blocks  # noqa: F401


class Scaffold:
    """The plugin `mine`, built and wired as its README says."""
    def __init__(self, kind, sdk, cluster):
        self.cluster, self.dir = cluster, cluster.root / "mine"
        self.environment = {"PATH": path_with(sdk), "CXXFLAGS": STRICT}
        rehome("plugin", "new", "mine", "--kind", kind, cwd=cluster.root)
        assert not any(f"my-{kind}" in file.read_text() for file in self.dir.iterdir())
        self.build_commands, self.verify_command = shell_blocks(self.dir / "README.md")
        wiring = re.search(r"```yaml\n(.*?)```", (self.dir / "README.md").read_text(), re.DOTALL)[1]
        self.wiring = yaml.safe_load(wiring.replace("library: ", f"library: {cluster.root}/"))
        assert "100% tests passed" in shell(self.build_commands, self.dir, **self.environment)

    def verify(self):
        report = shell(self.verify_command, self.dir, **self.environment)
        assert " 0 failed" in report and "partly verified" not in report

    def deploy(self, config=None):
        """Gives two boxes that have it. `config` takes the place of the README's."""
        wiring = merged(self.wiring, {"plugins": {"mine": {"config": config}}} if config else {})
        live = Live(self.cluster, before_start=lambda box: box.configure(**wiring))
        live.a.run("check")
        return live


def versions_on(box):
    return [each["version"] for each in box.json("plugin", "list") if each["plugin"] == "mine"]


def move(live):
    live.run()
    live.assert_only(live.b, [1])


def roll_back(live):
    live.to_probing()
    live.b.write(2)
    live.sicken(live.b)
    assert live.end()["outcome"] == "rolled_back"
    live.assert_only(live.a, [1, 2])


def try_pager(scaffold):
    pages = []

    def take(server, peer):
        pages.append(read_request(peer).json())
        status(200)(server, peer)

    assert len((scaffold.dir / "pager.cpp").read_text().splitlines()) <= 30
    with Server(take) as service:
        config = {"url": f"http://127.0.0.1:{service.port}/pages"}
        (scaffold.dir / "test.yaml").write_text(json.dumps(config))
        scaffold.verify()
        live = scaffold.deploy(config)
        assert versions_on(live.a) == ["0.1.0"]
        roll_back(live)
        until(lambda: any(HOST in page["title"] for page in pages), "a page about the rollback")


def try_store(scaffold):
    scaffold.verify()
    cluster = scaffold.cluster
    shutil.rmtree(cluster.store)
    wiring = {**scaffold.wiring, "store": f"mine://{cluster.store}"}
    cluster.ops = cluster.box("desk", apps=None, **wiring)
    cluster.ops.run("store", "create")
    source, target = (cluster.box(name, **wiring).start() for name in ("ie-1", "uk-1"))
    source.run("check")
    source.create()
    source.write(1)
    cluster.verb("run", "--to", target.name)
    assert target.entries() == [1] and target.serves() and not source.serves()
    assert b'"uk-1"' in (cluster.store / "objects/records" / f"{HOST}.json").read_bytes()


def try_router(scaffold):
    scaffold.verify()
    routes = scaffold.cluster.root / "routes"
    live = scaffold.deploy({"dir": str(routes), "address": None})
    live.to_sealing()
    assert (routes / f"{HOST}.paused").exists()
    live.unblock()
    live.assert_only(live.b, [1])
    # The address is the schema's default.
    assert (routes / f"{HOST}.route").read_text() == f"127.0.0.1:{live.b.port}\n"
    assert not (routes / f"{HOST}.paused").exists()


def try_runtime(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    move(live)
    app = read_json(live.b.data / "run" / HOST / "process.json")["main"]["pid"]
    assert os.getpriority(os.PRIO_PROCESS, app) == min(19, os.nice(0) + 5)


def try_wrapper(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    move(live)
    assert "mine saw store.put answer ok" in live.a.log() and "mine saw landing.db answer ok" in live.b.log()


def try_landing_item(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    replace(live.a.data / "carried" / HOST, b"\0\xff is not text")
    move(live)
    assert (live.b.data / "carried" / HOST).read_bytes() == b"\0\xff is not text"


def try_archive(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    (live.a.dir() / "DO-NOT-MOVE").touch()
    refused = live.cluster.ops.run("move", "run", HOST, "--to", live.b.name, status=None)
    assert refused.returncode != 0 and "DO-NOT-MOVE" in refused.stdout + refused.stderr
    live.assert_only(live.a, [1])
    (live.a.dir() / "DO-NOT-MOVE").rename(live.a.dir() / "upload")
    move(live)
    assert (live.b.dir() / "upload").exists() and re.search(f"mine sent .* for {HOST}", live.a.log())


def try_sealer(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    assert versions_on(live.a) == ["0.1.0"]
    move(live)
    assert re.search(f"mine sealed {HOST} as [0-9a-f]{{64}}", live.a.log())


def try_rollback(scaffold):
    scaffold.verify()
    live = scaffold.deploy()
    roll_back(live)
    assert "its data is back on box ie-1" in until(lambda: live.pages("mine"))[0]["subject"]


TRIALS = {"pager": try_pager, "store": try_store, "router": try_router, "runtime": try_runtime,
          "wrapper": try_wrapper, "landing-item": try_landing_item, "archive": try_archive,
          "sealer": try_sealer, "rollback": try_rollback}


@links_the_kit
@pytest.mark.every_case
@pytest.mark.parametrize("kind", TRIALS)
def test_a_scaffold_builds_verifies_and_takes_part_in_a_move(installed, cluster, kind):  # noqa: F811
    TRIALS[kind](Scaffold(kind, installed, cluster))


def test_every_kind_is_tried(tmp_path):
    assert f"one of {', '.join(TRIALS)}\n" in rehome("plugin", "new", "mine", cwd=tmp_path, status=2).stderr


def test_cmake_says_what_the_typed_sdk_lacks(installed, tmp_path):  # noqa: F811
    done = subprocess.run(["cmake", "-S", installed / "share/rehome/examples/sealer", "-B", tmp_path,
                           f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"],
                          capture_output=True, text=True)
    assert done.returncode != 0 and "libfmt-dev" in done.stderr
