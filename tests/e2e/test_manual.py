"""The README and the how-to pages, line by line. test_sdk.py follows the guide to plugins."""
import os
import re
import shutil

import pytest

from harness import end_supervisor, read_json, replace, until
from reader import HOST, Reader
from standby import entries
from test_sdk import ROOT, shell

README = (ROOT / "README.md").read_text()


def join(reader):
    first, second = reader.boxes[:2]
    reader.give("rehome init")
    shutil.copy(first.file.with_name("key.txt"), second.root)
    reader.give("rehome init")


def deployed(cluster, page, *names, more=""):
    """As the README leaves it, just before the move."""
    reader = Reader(cluster, page, "ie-1", *names)
    reader.write("/etc/rehome/key.txt", cluster.key.read_text())
    reader.write("/etc/rehome/rehome.yaml", re.search(r"```yaml\n(.*?)```", README, re.DOTALL)[1] + more)
    for box in reader.boxes:
        box.file.with_name("key.txt").chmod(0o600)
        box.start()
    home = reader.boxes[0]
    home.run("instance", "create", HOST, "--app", "shop")
    reader.await_serving(home)
    home.write(1)
    return reader


def test_the_readme_moves_an_app(cluster):
    reader = Reader(cluster, "README.md", "ie-1", "uk-1")
    old, new = reader.boxes
    # These two build first, and the second is what runs this.
    reader.take("./dev demo")
    reader.take("./dev test")
    join(reader)
    reader.write("/etc/rehome/rehome.yaml", reader.blocks("yaml")[0])
    replace(old.root / "srv/old-shop/note", "mine")
    for beginning in ("rehome check", "systemctl", "rehome instance create", "rehome move run"):
        reader.give(beginning)
    assert reader.is_done() and (new.dir(HOST) / "note").read_text() == "mine" and new.serves()


def test_an_existing_service_moves_to_a_new_vm(cluster, request):
    reader = Reader(cluster, "docs/existing-service.md", "old-1", "new-1")
    old, new = reader.boxes

    def systemctl(box, verb):
        shell(f"bin/systemctl {verb} shop.service", box.root)

    def end():
        for box in reader.boxes:
            if box.agent:
                box.kill()
            systemctl(box, "stop")

    request.addfinalizer(end)
    for box in reader.boxes:
        (box.root / "unit.env").write_text(f"PORT={box.port} WITNESS={cluster.witness} REHOME_HOST={HOST}\n")
        (box.root / "var/lib/shop").mkdir(parents=True)
    systemctl(old, "start")
    until(old.serves)
    old.write(1)

    join(reader)
    for box in reader.boxes:
        declared = reader.local(box, reader.blocks("yaml")[0])
        box.file.write_text(box.file.read_text().replace("apps:\n", declared))
    reader.give("systemctl enable")
    assert "guard" in reader.give("rehome instance adopt")
    reader.write(re.search(r"`(/etc/\S+rehome.conf)`", reader.page)[1], reader.blocks("ini")[0])
    reader.give("systemctl daemon-reload")
    assert "warning" not in reader.give("rehome check")
    reader.give("rehome move run")
    reader.give("rehome move run")
    systemctl(old, "start")
    assert reader.is_done() and new.serves() and entries(new.root / "var/lib/shop") == [1]
    assert shell("bin/systemctl show --property=MainPID --value shop.service", old.root) == "0\n"
    assert list(old.root.glob("var/lib/.rehome/parked/**/app.db"))


def test_a_box_is_drained_and_pruned(cluster):
    reader = deployed(cluster, "docs/drain.md", "uk-1", "uk-2")
    assert "would move" in reader.give("rehome box drain")
    assert "moved" in reader.give("rehome box drain")
    assert "parked" in reader.give("rehome prune")
    assert "0 B is due" in reader.give("rehome prune --older-than")
    assert "Deleted 0 B" in reader.give("rehome prune --older-than")
    assert reader.is_done() and [box.serves() for box in reader.boxes].count(True) == 1


@pytest.mark.skipif(not shutil.which("litestream"), reason="litestream is not installed")
def test_a_standby_copy_is_relocated_and_exported(cluster):
    reader = deployed(cluster, "docs/standby.md", "uk-1", more="moves: {heartbeat: 500ms}\n")
    old, new = reader.boxes
    reader.give("rehome instance replicate")
    until(lambda: old.json("instance", "show", HOST)["standby_at"])
    assert "standby_at" in reader.give("rehome instance show")
    old.kill()
    end_supervisor(read_json(old.data / "run" / HOST / "process.json")["supervisor"])
    assert "--yes" in reader.give("rehome relocate", on=new, status=3)
    reader.give("rehome relocate", on=new)
    assert entries(new.dir(HOST)) == [1]

    reader.words["s3://bucket/prefix"] = f"file://{cluster.root}/shared/rehome"
    shutil.copy(cluster.key, old.root)
    reader.give("rehome export")
    assert entries(old.root / "shop") == [1]
    reader.give("rehome export", on=new)
    reader.give("litestream restore", on=new)
    assert reader.is_done() and entries(new.root) == [1]


def test_the_console_moves_an_app(cluster):
    port = cluster.free_port()
    reader = deployed(cluster, "docs/console.md", "uk-1", more=f"console: {{listen: '127.0.0.1:{port}'}}\n")
    home, new = reader.boxes
    script = "\n".join(reader.lines).replace("7070", str(port))
    # A person would see the console's first line before typing on.
    script = script.replace("rehome console &",
                            "rehome console >log 2>&1 & until grep -qs listening log; do sleep 0.01; done")
    output = shell(script, home.root, PATH=f"{home.root}/bin:{os.environ['PATH']}", no_proxy="*")
    assert '"holder":"uk-1"' in output and entries(new.dir(HOST)) == [1]
