"""Settings, the instance key, and what may be seen of them."""
import base64
import os
import sqlite3

from harness import HOST, replace, until


def restart(box):
    box.run("instance", "stop", HOST)
    box.run("instance", "start", HOST)


def test_settings_are_rendered_privately_and_reach_the_app_at_its_next_start(cluster, a):
    cluster.ops.run("setting", "set", HOST, "A=one two", "B=it's $HOME\n=")
    assert [line["name"] for line in a.json("setting", "list", HOST)] == ["A", "B"]
    assert "one two" not in a.run("setting", "list", HOST).stdout
    assert "A=one two" in a.run("setting", "list", HOST, "--values").stdout
    until(lambda: "one two" in (a.home() / "settings.env").read_text())
    assert (a.home() / "settings.env").stat().st_mode & 0o777 == 0o600
    cluster.ops.run("setting", "unset", HOST, "A")
    restart(a)
    assert a.environment()["B"] == "it's $HOME\n=" and "A" not in a.environment()
    assert "hush" not in a.run("setting", "set", HOST, "hush hush", status=2).stderr


def test_settings_that_a_store_writer_made_are_never_given_to_the_app(cluster, a):
    a.run("instance", "stop", HOST)
    a.configure(app={"port": "31300-31399"})
    a.create("--stopped", host="other")
    a.run("setting", "set", "other", "LD_PRELOAD=/evil.so")
    replace(cluster.store / "settings" / f"{HOST}.age",
            (cluster.store / "settings" / "other.age").read_bytes())
    assert f"settings/{HOST}.age" in a.run("instance", "start", HOST, status=1).stderr
    assert not a.json("instance", "show", HOST)["running"]


def test_the_instance_key_comes_from_the_env_file_else_the_settings_else_the_box(cluster, a, b):
    minted = a.environment()["REHOME_INSTANCE_KEY"]
    restart(a)
    assert a.environment()["REHOME_INSTANCE_KEY"] == minted and len(minted) == 64
    a.run("setting", "set", HOST, "REHOME_INSTANCE_KEY=from-settings")
    cluster.move(b)
    assert b.environment()["REHOME_INSTANCE_KEY"] == "from-settings"
    (b.home() / "app.env").write_text("REHOME_INSTANCE_KEY=from-file\n")
    cluster.move(a)
    assert a.environment()["REHOME_INSTANCE_KEY"] == "from-file"


def test_box_env_may_differ_between_boxes(cluster, a, b):
    a.configure(app={"box_env": {"CACHE": "/mnt/slow"}})
    b.configure(app={"box_env": {"CACHE": "/mnt/fast", "ONLY_HERE": "1"}})
    cluster.move(b)
    assert b.environment()["CACHE"] == "/mnt/fast"


def test_no_secret_and_no_instance_data_is_in_the_store_a_log_or_a_view(cluster):
    secrets = {
        name: "s" + os.urandom(12).hex()
        for name in ("env", "setting", "changed", "app", "row", "content", "filename", "dbname", "timer")
    }
    a, b = (cluster.box(name, log_level="debug", app={"env": {"FROM_APP": secrets["app"]}}).start()
            for name in "ab")
    site = cluster.root / "site"
    site.mkdir()
    (site / secrets["filename"]).write_text(secrets["content"] * 100)
    db = sqlite3.connect(site / secrets["dbname"])
    db.executescript(f"CREATE TABLE t(x); INSERT INTO t VALUES('{secrets['row']}')").connection.close()
    (cluster.root / "env").write_text(f"FROM_FILE={secrets['env']}\n")
    a.create("--from", site, "--env-file", cluster.root / "env")
    a.run("setting", "set", HOST, f"TOKEN={secrets['setting']}")
    a.run("timer", "add", HOST, "daily", "--every", "1d", "--post", f"/timer/{secrets['timer']}")
    secrets["instance key"] = a.environment()["REHOME_INSTANCE_KEY"]
    secrets["deployment key"] = cluster.key.read_text().split()[-1]
    secrets["console token"] = a.run("token", "create", "ops", "--role", "operator").stdout.strip()

    seen = []

    def look():
        with a.away(), b.away():
            for path in cluster.store.rglob("*"):
                seen.append(os.fsencode(path) + (path.read_bytes() if path.is_file() else b""))
        for command in (["move", "status"], ["--json", "move", "status"], ["move",
                                                                           "log"], ["instance", "show"]):
            seen.append(a.run(*command, HOST).stdout.encode())

    cluster.verb("stage", "--to", b.name)
    look()
    cluster.advance(b, "landed")
    a.run("setting", "set", HOST, f"TOKEN={secrets['changed']}")
    assert "TOKEN" in cluster.await_item("env-pin", "failed")["detail"]
    look()
    a.run("setting", "set", HOST, f"TOKEN={secrets['setting']}")
    cluster.await_item("env-pin", "ok")
    cluster.verb("follow")
    look()
    assert b.environment()["TOKEN"] == secrets["setting"]

    everything = b"\n".join([*seen, a.log().encode(), b.log().encode()])
    assert b"age-encryption.org/v1" in everything
    for name, secret in secrets.items():
        for form in (secret.encode(), secret.encode().hex().encode(), base64.b64encode(secret.encode())[:24]):
            assert form not in everything, name


def test_a_reason_is_a_fixed_sentence_and_the_raw_error_goes_to_the_log_once(cluster, a, b):
    with b.with_faults().blocked_at("landing.config/settings.render"):
        cluster.advance(b, "sealed")
        cluster.verb("flip")
        assert until(lambda: cluster.item("config")["detail"]) == "a fault was injected"
        cluster.await_passes(b, "target")
        assert b.log().count("RAW-FAULT-TEXT") == 1
        assert "RAW-FAULT-TEXT" not in str(cluster.view())


def test_settings_that_the_store_has_lost_are_not_taken_for_none(cluster, a, b):
    a.run("setting", "set", HOST, "TOKEN=precious")
    until(lambda: "precious" in (a.home() / "settings.env").read_text())
    (cluster.store / "settings" / f"{HOST}.age").unlink()
    assert "the store has lost" in cluster.move(b, status=4)["waiting"]
    assert "precious" in (a.home() / "settings.env").read_text()
    a.run("setting", "set", HOST, "TOKEN=precious")
    cluster.verb("follow")
    assert b.environment()["TOKEN"] == "precious"
