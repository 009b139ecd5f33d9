"""The README and the how-to pages. test_sdk.py and test_packages.py follow those on plugins and packages."""
import os
import re
import shutil
import sqlite3

import pytest
import yaml

from haproxy import HAProxy
from harness import end_supervisor, merged, read_json, replace, until
from pagers import Service
from reader import HOST, Reader
from standby import entries
from test_sdk import ROOT, shell

README = (ROOT / "README.md").read_text()


def join(reader):
    first, second = reader.boxes[:2]
    reader.give("rehome init")
    shutil.copy(first.file.with_name("key.txt"), second.root)
    reader.give("rehome init")


def amend(reader, block):
    """Lays a page's YAML over each box's config."""
    for box in reader.boxes:
        config = merged(yaml.safe_load(box.file.read_text()), yaml.safe_load(reader.local(box, block)))
        box.file.write_text(yaml.safe_dump(config))
        box.stop()
        box.start()


def deployed(cluster, page, *names, more=""):
    """As the README leaves it, just before the move."""
    reader = Reader(cluster, page, "ie-1", *names)
    reader.write("/etc/rehome/key.txt", cluster.key.read_text())
    reader.write("/etc/rehome/rehome.yaml", re.search(r"```yaml\n(.*?)```", README, re.DOTALL)[1] + more)
    for box in reader.boxes:
        box.file.with_name("key.txt").chmod(0o600)
        box.run("store", "create")
        box.start()
    home = reader.boxes[0]
    home.run("instance", "create", HOST, "--app", "shop")
    reader.await_serving(home)
    home.write(1)
    return reader


def test_the_readme_moves_an_app(cluster):
    reader = Reader(cluster, "README.md", "ie-1", "uk-1")
    old, new = reader.boxes
    # tests/systemd gives the first. The other two build, and the last is what runs this.
    reader.take("rehome migrate")
    reader.take("./dev demo")
    reader.take("./dev test")
    join(reader)
    reader.write("/etc/rehome/rehome.yaml", reader.blocks("yaml")[0])
    replace(old.root / "srv/old-shop/note", "mine")
    sqlite3.connect(old.root / "srv/old-shop/app.db").execute("CREATE TABLE old(n)").connection.close()
    for beginning in ("rehome store create", "rehome check", "systemctl", "rehome instance create",
                      "rehome move run"):
        reader.give(beginning)
    assert reader.is_done() and (new.dir(HOST) / "note").read_text() == "mine" and new.serves()


def test_an_existing_service_moves_to_a_new_vm(cluster, request):
    reader = Reader(cluster, "docs/adopting.md", "old-1", "new-1")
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
    assert "Deleted 0 B" in reader.give("rehome prune --older-than 30d --yes --discard")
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
    assert "Nothing was changed" in reader.give("rehome box recover", on=new)
    assert "no instance to recover" in reader.give("rehome box recover", on=new)

    reader.words["s3://bucket/prefix"] = f"file://{cluster.root}/shared/rehome"
    shutil.copy(cluster.key, old.root)
    reader.give("rehome export")
    assert entries(old.root / "shop") == [1]
    reader.give("rehome export")
    reader.give("litestream restore")
    assert reader.is_done() and entries(old.root) == [1]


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


def test_haproxy_is_set_up_and_no_request_fails_in_a_move(cluster):
    reader = deployed(cluster, "docs/routing.md", "uk-1")
    home, new = reader.boxes
    proxy = HAProxy(cluster, tcp_admin=True)
    reader.words = {"10.0.0.10:9999": proxy.admin,
                    "10.0.0.1": "127.0.0.1", "10.0.0.2": "127.0.0.1", "-R haproxy": f"-R {os.getuid()}",
                    "cp config/": f"cp {ROOT}/config/", " plugins/": f" {ROOT}/plugins/"}
    for packaged in ("etc/haproxy", "etc/default", "var/lib/haproxy"):
        (home.root / packaged).mkdir(parents=True)
    for beginning in ("cp", "echo", "mkdir", "touch", "chown"):
        reader.give(beginning)

    reader.take("systemctl restart haproxy")
    proxy.config = home.root / "etc/haproxy/haproxy.cfg"
    proxy.config.write_text(reader.local(home, proxy.config.read_text()))
    proxy.environment = {name: proxy.environment[name] for name in ("REHOME_LISTEN", "REHOME_USER")}
    proxy.environment.update([(home.root / "etc/default/haproxy").read_text().strip().split("=")])
    amend(reader, reader.blocks("yaml")[0])
    with proxy:
        until(lambda: proxy.route(HOST))
        with proxy.writes(host=HOST) as load:
            load.await_more()
            home.run("move", "run", HOST, "--to", new.name)
            load.await_more()
    assert reader.is_done() and (load.failures, load.lost(new.dir(HOST))) == ([], [])
    assert (home.root / "var/lib/haproxy/rehome/routes.map").read_text().split() == [
        HOST, f"127.0.0.1,{new.port}"]


def test_a_program_is_published_and_runs(cluster):
    reader = deployed(cluster, "docs/builds.md")
    home = reader.boxes[0]
    shutil.copy(home.root / "bin/shop", home.root)
    reader.give("rehome check")
    reader.words["ed25519:5f0c..."] = re.search(r"ed25519:\w+", reader.give("rehome build keygen"))[0]
    reader.give("rehome build publish")
    reader.give("rehome build promote")
    home.run("instance", "stop", HOST)
    for block in reader.blocks("yaml"):
        amend(reader, block)
    home.run("instance", "start", HOST)
    assert [each["executed"] for each in home.json("build", "list")["instances"]] == ["1.4.0"]
    reader.give("rehome build publish")
    reader.words["--to 1.5.0"] = "--to 1.5.0 --yes"
    reader.give("rehome upgrade")
    reader.give("rehome build promote")
    assert reader.is_done() and home.serves()
    until(lambda: [each["executed"] for each in home.json("build", "list")["instances"]] == ["1.5.0"])


def test_the_runbook_brings_parked_data_back(cluster):
    reader = deployed(cluster, "docs/runbook.md", "uk-1")
    home, new = reader.boxes
    replace(home.home(HOST) / "app.env", "COLOUR=green\n")
    home.run("move", "start", HOST, "--to", new.name, "--offline")
    reader.words = {"HOST": HOST, "APP": "shop"}
    mended = reader.take("rehome move follow").replace("HOST", HOST)
    reader.give("rehome move abort", status=4)
    reader.await_serving(home)
    home.run("move", "start", HOST, "--to", new.name, "--offline")
    shell(f"bin/{mended}", home.root)
    # The store answers here, so this is refused.
    reader.give("rehome instance force-start", status=3)
    reader.words["PARKED"] = next(home.data.glob(f"parked/{HOST}/*/data")).parent
    reader.give("rehome instance create")
    assert reader.is_done() and entries(home.dir("restored.example.com")) == [1]


def test_pagers_are_wired_and_tried(cluster, monkeypatch):
    monkeypatch.setenv("PAGERDUTY_KEY", "R" * 32)
    reader = deployed(cluster, "docs/paging.md")
    home = reader.boxes[0]
    with Service("pager-pagerduty") as oncall, Service("pager-slack") as chat:
        reader.write("/etc/rehome/slack-url", chat.config()["url"])
        reader.words["levels:"] = f"url: '{oncall.config()['url']}', levels:"
        for block in reader.blocks("yaml"):
            amend(reader, block)
        assert yaml.safe_load(home.file.read_text())["plugins"]["oncall"]["config"]["url"]
        reader.give("rehome page test")
    reader.give("rehome page list")
    assert reader.is_done() and (len(oncall.shown), len(chat.shown)) == (2, 2)


def test_an_item_of_ones_own_is_carried(cluster):
    reader = deployed(cluster, "docs/items.md", "uk-1")
    home, new = reader.boxes
    for box in reader.boxes:
        shutil.copy(ROOT / "config/examples/certificate.sh", box.file.parent)
    replace(home.root / f"etc/shop/tls/{HOST}.pem", "mine")
    amend(reader, reader.blocks("yaml")[0])
    home.run("move", "run", HOST, "--to", new.name)
    assert (new.root / f"etc/shop/tls/{HOST}.pem").read_text() == "mine"
