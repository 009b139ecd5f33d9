"""A move takes the data that the app really uses, and the target's app uses what was moved."""
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

import ledger
from harness import HOST, until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root hears of an app's writes")


def set_config(box, **config):
    """Its name keeps rehome from reading it, as with a path that is built into a program."""
    (box.root / "notes.own").write_text(json.dumps(config))


def boxes(cluster, **config):
    """Two boxes for notes.py, with the same config of its own, and no agents yet."""
    shutil.copy(Path(__file__).with_name("notes.py"), cluster.root)
    made = [cluster.box(name, region=name[:2]) for name in ("ie-1", "uk-1")]
    for box in made:
        command = ["/usr/bin/python3", "-S", str(cluster.root / "notes.py"), str(box.root / "notes.own")]
        box.configure(app={"command": command, "env": {"WITNESS": None}})
        set_config(box, **config)
    return made


def serving(cluster, **config):
    """The first has notes 1 and 2."""
    a, b = (box.start() for box in boxes(cluster, **config))
    a.create()
    a.write(1)
    a.write(2)
    return a, b


def notes(box):
    return json.loads(ledger.ask(box.port, "GET", "/notes"))


def make_database(path):
    path.parent.mkdir(exist_ok=True)
    database = sqlite3.connect(path)
    database.executescript("CREATE TABLE notes(n); INSERT INTO notes VALUES(1)")
    database.close()
    return path


def move(cluster, target, mode=(), **options):
    return cluster.verb("run", "--to", target.name, *mode, **options)


def refusal_before_the_stop(cluster, source, target, mode=()):
    pid = source.json("instance", "show", HOST)["pid"]
    view = move(cluster, target, mode, status=4)
    if mode:
        cluster.abort()
    assert source.json("instance", "show", HOST)["pid"] == pid
    return view["waiting"] if mode else view["last"]["reason"]


def dry_run(box, target, **options):
    return box.json("move", "run", HOST, "--to", target.name, "--dry-run", **options)


@needs_root
@pytest.mark.parametrize("forks", [False, True], ids=["one process", "a process for each request"])
@pytest.mark.parametrize("mode", [(), ("--offline", )], ids=["live", "offline"])
def test_a_database_that_is_opened_for_each_request_outside_blocks_the_move_until_it_is_listed(
        cluster, forks, mode):
    outside = cluster.root / "shop.db"
    a, b = serving(cluster, db=str(outside), opens="for each request", forks=forks)
    usage = a.data / "run" / HOST / "usage.json"
    # A process that ends at once may be gone before the agent can ask whose it was.
    until(lambda: a.write(3) or (usage.exists() and str(outside) in usage.read_text()), patience=20)
    assert str(outside) in dry_run(a, b, status=3)["blockers"][0]["error"]
    assert str(outside) in refusal_before_the_stop(cluster, a, b, mode)
    for box in (a, b):
        box.configure(app={"outside": [str(outside)]})
    assert move(cluster, b, mode)["last"]["outcome"] == "done"


@needs_root
def test_an_outside_database_is_remembered_across_restarts_of_the_app_and_the_agent(cluster):
    outside = cluster.root / "shop.db"
    a, b = serving(cluster, db=str(outside), opens="for each request")
    a.run("instance", "stop", HOST)
    with a.away():
        pass
    a.run("instance", "start", HOST)
    assert str(outside) in refusal_before_the_stop(cluster, a, b)
    outside.rename(a.dir() / "shop.db")
    for box in (a, b):
        set_config(box, db="shop.db", opens="for each request")
    a.run("instance", "stop", HOST)
    a.run("instance", "start", HOST)
    assert move(cluster, b)["last"]["outcome"] == "done" and notes(b) == [1, 2]


def test_an_agent_that_is_not_root_finds_a_busy_outside_database_by_watching_descriptors(cluster):
    outside = cluster.root / "shop.db"
    a, b = boxes(cluster, db=str(outside), opens="for each request")
    if os.geteuid() == 0:
        cluster.drop_root()
    b.start()
    a.start().create()
    cluster.load(a, rate=1000)
    assert str(outside) in refusal_before_the_stop(cluster, a, b)


@pytest.mark.parametrize("named_by", ["variable", "url", "folder", "argument", "symlink", "linked folder"])
def test_an_idle_database_that_the_app_is_pointed_at_blocks_the_move(cluster, named_by):
    outside = make_database(cluster.root / "old data" / "shop.db")
    a, b = serving(cluster, db="app.db", opens="before listening")
    if named_by == "argument":
        a.configure(app={"command": [*a.config["apps"]["ledger"]["command"], f"--archive={outside}"]})
    elif "link" in named_by:
        (a.dir() / "archive").symlink_to(outside if named_by == "symlink" else outside.parent)
    else:
        values = {"variable": outside, "url": f"sqlite:///{outside}?mode=rw", "folder": outside.parent}
        a.run("setting", "set", HOST, f"ARCHIVE={values[named_by]}")
        a.run("instance", "stop", HOST)
        a.run("instance", "start", HOST)
    assert str(outside) in refusal_before_the_stop(cluster, a, b)


@needs_root
def test_other_outside_writes_are_listed_in_the_plan_and_the_result_but_no_temporary_file_or_log(cluster):
    folders = uploads, other = [cluster.root / name for name in ("uploads", "other")]
    for folder in folders:
        folder.mkdir()
    also = [str(other / name) for name in ("state.json", "app.log", "app.pid", "half.tmp")]
    a, b = serving(cluster, db="app.db", opens="before listening", uploads=str(uploads), also=also)
    for n in range(3, 9):
        a.write(n)
    expected = [(also[0], "the app writes to it"), (str(uploads), "the app writes to it")]
    until(lambda: [(each["path"], each["reason"]) for each in dry_run(a, b)["left"]] == expected, patience=20)
    assert [(each["path"], each["reason"]) for each in move(cluster, b)["last"]["left"]] == expected


def test_a_folder_of_uploads_that_a_variable_names_is_listed_though_the_app_has_not_written_to_it(cluster):
    uploads = cluster.root / "uploads"
    uploads.mkdir()
    (uploads / "old").write_text("uploaded long ago")
    a, b = (box.start() for box in boxes(cluster, db="app.db", opens="before listening"))
    (cluster.root / "env").write_text(f"UPLOADS={uploads}\nSECRET=/not/a/path\n")
    a.create("--env-file", cluster.root / "env")
    [left] = move(cluster, b)["last"]["left"]
    assert (left["path"], left["reason"]) == (str(uploads), "the variable UPLOADS names it")


@pytest.mark.parametrize("line", ["DB={}/shop.db", "UPLOADS={}/uploads", "URL=file:{}/shop.db?cache=shared"])
def test_an_instance_is_not_created_from_a_directory_that_its_variables_still_name(cluster, line):
    old = make_database(cluster.root / "old" / "shop.db").parent
    a, _ = boxes(cluster, db="shop.db", opens="before listening")
    (cluster.root / "env").write_text(line.format(old) + "\n")
    create = ["instance", "create", HOST, "--app", "ledger", "--from", old,
              "--env-file", cluster.root / "env"]
    assert f"the variable {line.split('=')[0]} names a path in {old}" in a.run(*create, status=2).stderr
    assert a.json("instance", "list") == []
    (cluster.root / "env").write_text(f"DB=shop.db\nNEIGHBOUR={old}-2/shop.db\n")
    a.start().run(*create)
    until(a.serves)
    assert notes(a) == [1]


def test_a_variable_that_names_the_sources_directory_fails_the_move_to_a_box_with_another(cluster):
    a, b = (box.start() for box in boxes(cluster, opens="for each request"))
    (cluster.root / "env").write_text(f"DB={a.dir()}/shop.db\n")
    a.create("--env-file", cluster.root / "env")
    a.write(1)
    assert "the variable DB names the source's directory" in refusal_before_the_stop(cluster, a, b)
    move(cluster, b, ["--offline"], status=4)
    assert "the variable DB" in cluster.item("env-pin")["detail"]
    cluster.abort()

    b.configure(hooks={"before_start": {"exec": ["true"]}})
    last = move(cluster, b, status=4)["last"]
    assert last["outcome"] == "rolled_back" and "the variable DB" in last["reason"]
    b.configure(hooks={"before_start": {"exec": ["sed", "-i", "s,=.*/,=,", str(b.home() / "app.env")]}})
    assert move(cluster, b)["last"]["outcome"] == "done" and notes(b) == [1]


@pytest.mark.parametrize("opens", ["before listening", "after listening"])
@pytest.mark.parametrize("there", [None, "another.db"], ids=["no database", "another"])
def test_a_target_whose_own_config_ignores_the_moved_database_fails_its_probe(cluster, opens, there):
    a, b = serving(cluster, db="app.db", opens=opens)
    set_config(b, db=there, opens=opens)
    last = move(cluster, b, status=4)["last"]
    assert last["outcome"] == "rolled_back" and "does not open the moved database app.db" in last["reason"]
    assert until(a.serves) and notes(a) == [1, 2]
    set_config(b, db="app.db", opens=opens)
    assert move(cluster, b)["last"]["outcome"] == "done" and notes(b) == [1, 2]


def test_the_order_of_descriptors_tells_the_same_of_an_app_whose_start_was_not_seen(cluster):
    a, b = serving(cluster, db="app.db", opens="before listening")
    with a.away():
        (a.data / "run" / HOST / "usage.json").unlink(missing_ok=True)
    set_config(b, opens="before listening")
    assert "does not open the moved database app.db" in move(cluster, b, status=4)["last"]["reason"]
    b.configure(app={"opens_lazily": ["app.db"]})
    assert move(cluster, b)["last"]["outcome"] == "done"


@needs_root
def test_a_target_that_ignores_a_database_which_the_health_check_opened_on_the_source_fails(cluster):
    config = {"opens": "for each request", "checks": True}
    a, b = (box.start() for box in boxes(cluster, db="shop.db", **config))
    a.create("--from", make_database(cluster.root / "old" / "shop.db").parent)
    set_config(b, **config)
    assert "does not open the moved database shop.db" in move(cluster, b, status=4)["last"]["reason"]
    set_config(b, db="shop.db", **config)
    assert move(cluster, b)["last"]["outcome"] == "done" and notes(b) == [1]


def test_an_offline_move_to_an_app_that_ignores_its_database_is_no_success(cluster):
    a, b = serving(cluster, db="app.db", opens="before listening")
    set_config(b, opens="before listening")
    assert move(cluster, b, ["--offline"], status=1)["serving"] == "unhealthy"
    assert "does not open the moved database app.db" in b.json("instance", "show", HOST)["problem"]
    set_config(b, db="app.db", opens="before listening")
    b.run("instance", "stop", HOST)
    b.run("instance", "start", HOST)
    assert notes(b) == [1, 2]


@pytest.mark.parametrize("opens", ["on the first request", "for each request"])
@pytest.mark.thorough
def test_an_app_that_opens_its_database_lazily_moves_to_and_fro_with_and_without_clients(cluster, opens):
    a, b = serving(cluster, db="app.db", opens=opens)
    assert move(cluster, b)["last"]["outcome"] == "done" and notes(b) == [1, 2]
    load = cluster.load(b, a, rate=1000, first=3)
    assert move(cluster, a)["last"]["outcome"] == "done"
    until(lambda: load.acked[-1][2] == a.port)
    load.stop()
    assert move(cluster, b)["last"]["outcome"] == "done"
    assert set(notes(b)) >= {n for n, _, _ in load.acked}


@pytest.mark.parametrize("place", ["argument", "directory"])
def test_an_idle_database_that_a_config_file_names_blocks_the_move(cluster, place):
    outside = make_database(cluster.root / "old" / "shop.db")
    a, b = serving(cluster, db="app.db", opens="before listening")
    file = (a.root if place == "argument" else a.dir()) / "server.yml"
    file.write_text(f"# cache-file: {outside}\n")
    command = [*a.config["apps"]["ledger"]["command"], "--config", str(a.root / "server.yml")]
    a.configure(app={"command": command})
    assert dry_run(a, b)["ok"]
    file.write_text(f"cache-file: {outside}\n")
    assert str(outside) in refusal_before_the_stop(cluster, a, b)


@pytest.mark.parametrize("unseen", ["the agent is not root", "it ran before the agent"])
def test_an_idle_app_whose_writes_were_not_seen_does_not_move_without_a_database(cluster, unseen):
    a, b = boxes(cluster, db=str(cluster.root / "shop.db"), opens="for each request")
    if unseen == "the agent is not root" and os.geteuid() == 0:
        cluster.drop_root()
    b.start()
    a.start().create()
    with a.away():
        (a.data / "run" / HOST / "usage.json").unlink(missing_ok=True)
        a.write(1)
    assert "there is no database in" in dry_run(a, b, status=3)["blockers"][0]["error"]
    assert "there is no database in" in refusal_before_the_stop(cluster, a, b)
    a.configure(app={"databases": []})
    assert move(cluster, b)["last"]["outcome"] == "done"


@needs_root
@pytest.mark.parametrize("there", ["other.db", "{}/other.db"], ids=["inside", "outside"])
@pytest.mark.thorough
def test_a_target_that_opens_another_database_for_each_request_is_found_out_by_the_first(cluster, there):
    a, b = serving(cluster, db="app.db", opens="for each request")
    b.recording("page")
    set_config(b, db=there.format(cluster.root), opens="for each request")
    load = cluster.load(b, first=3)
    last = move(cluster, b, status=4)["last"]
    load.stop()
    assert last["outcome"] == "rolled_back" and "other.db" in last["reason"]

    for stale in (a.dir() / "other.db", cluster.root / "other.db"):
        stale.unlink(missing_ok=True)
    assert move(cluster, b)["last"]["outcome"] == "done"
    b.write(3)
    until(lambda: "other.db" in b.json("instance", "show", HOST)["problem"])
    assert until(lambda: (b.root / "heard").exists() and b.heard("page"))[0]["level"] == "incident"
    assert "not well on its holder" in a.run("prune", "--older-than", "0").stdout
