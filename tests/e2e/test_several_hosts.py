"""Commands that are given several hosts."""
import os

import pytest

from harness import replace, snapshot, until
from terminal import Terminal

ONE, TWO, THREE = HOSTS = [f"{name}.example.com" for name in ("one", "two", "three")]


@pytest.fixture
def box(cluster):
    """It has two stopped instances of the app `ledger`, and THREE of the app `blog`."""
    first = cluster.ports.take_range(5)
    box = cluster.box("ie-1", app={"port": f"{first}-{first + 4}"})
    box.write_config(apps={"blog": box.config["apps"]["ledger"]})
    box.start().run("instance", "create", ONE, TWO, "--app", "ledger", "--stopped")
    box.run("instance", "create", THREE, "--app", "blog", "--stopped")
    return box


def by_host(document, field="result"):
    return {entry["host"]: entry[field] for entry in document["hosts"]}


def test_hosts_are_chosen_by_name_app_or_box_and_one_name_gives_the_plain_document(cluster, box):
    def chosen(*words):
        return list(by_host(box.json("instance", "show", *words)))

    assert chosen(TWO, ONE, TWO.upper()) == [TWO, ONE]
    assert chosen("--all") == chosen("--box", "ie-1") == sorted(HOSTS)
    assert chosen("--app", "blog", "--box", "ie-1") == [THREE]
    assert by_host(box.json("move", "log", "--all"))[ONE] == box.json("move", "log", ONE) == []
    assert box.json("instance", "show", ONE).keys() == by_host(box.json("instance", "show",
                                                                        "--all"))[ONE].keys()
    assert box.refusal("instance", "show", "--box", "uk-1")["code"] == "no_instance"
    for words in ([], [ONE, "--all"], ["--all", "--app", "blog"], [ONE, "../etc"], ["--app", "a b"]):
        assert box.json("instance", "stop", *words, status=2)["code"] == "invalid_request"

    token = cluster.ops.json("token", "create", "ops", "--role", "operator")["token"]
    through = cluster.ops.json("--console", cluster.console(), "move", "status", "--app", "ledger",
                               env={**os.environ, "REHOME_TOKEN": token})
    assert list(by_host(through)) == [ONE, TWO]


def test_one_hosts_failure_hides_no_other_result(cluster, box):
    done = box.run("instance", "start", ONE, "nobody.example.com", TWO, status=3)
    assert done.stdout == f"{ONE}: running on box ie-1\n{TWO}: running on box ie-1\n"
    assert "[no_instance]" in done.stderr and "Failed for 1 of 3 instances: nobody.example.com" in done.stderr
    replace(cluster.record_file(THREE), "{")
    report = box.json("move", "status", "--all", status=1)
    assert not report["ok"] and by_host(report, "exit") == {ONE: 0, TWO: 0, THREE: 1}
    assert by_host(report, "refusal")[THREE]["code"] == "unreadable_object"
    assert by_host(report)[TWO]["holder"] == "ie-1"


def test_a_destructive_command_lists_its_hosts_and_asks_once(cluster, box):
    records = snapshot(cluster.store / "records")
    for command in (["instance", "stop"], ["instance", "delete"], ["instance", "release"],
                    ["instance", "replicate", "--off"], ["setting", "unset", "A"], ["timer", "remove", "a"]):
        assert box.refusal(*command, "--all")["code"] == "confirmation_needed"
    command = ("instance", "delete", "--app", "ledger")
    assert f"To delete 2 instances:\n  {ONE}\n  {TWO}\n" in Terminal(box, *command).answer("").finish(3)
    assert snapshot(cluster.store / "records") == records
    assert Terminal(box, *command).answer("y").finish().count("[y/N]") == 1
    assert [cluster.record(host)["wish"] for host in HOSTS] == ["deleted", "deleted", "stopped"]
    parked = by_host(box.json("prune", ONE, TWO))
    assert [{item["host"] for item in parked[host]["items"]} for host in (ONE, TWO)] == [{ONE}, {TWO}]


def test_an_argument_after_the_hosts_is_told_from_them(cluster, box):
    assert box.run("setting", "set", ONE, TWO, "A=1", "B=2", "--yes").stderr.count("next start") == 1
    box.run("setting", "unset", ONE, "A", "B")
    box.run("setting", "unset", "--app", "ledger", "B", "--yes")
    assert by_host(box.json("setting", "list", "--all", "--values")) == {
        ONE: [], TWO: [{"name": "A", "value": "1"}], THREE: []}
    assert "hush" not in box.run("setting", "set", ONE, "hush", "A=1", status=2).stderr
    every = ("--every", "1d", "--post", "/timer/daily")
    box.run("timer", "add", ONE, THREE, "daily", *every)
    assert [len(timers) for timers in by_host(box.json("timer", "list", *HOSTS)).values()] == [1, 0, 1]
    for words in ([ONE], ["--all"], ["--all", ONE, "daily"]):
        box.run("timer", "add", *words, *every, status=2)
    assert "is no instance" in box.run("build", "pin", ONE, "tow.example.com", "1.0", status=2).stderr

    box.run("instance", "replicate", "--app", "ledger", "--every", "1h")
    until(
        lambda: all(each["standby_at"] for each in by_host(box.json("instance", "show", ONE, TWO)).values()))
    box.run("export", ONE, TWO, cluster.root / "out")
    assert sorted(os.listdir(cluster.root / "out")) == [ONE, TWO]


def test_a_move_skips_what_is_there_already_and_a_port_that_was_given_up_is_taken_last(cluster, box):
    first = cluster.ports.take_range(2)
    cluster.box("uk-1", app={"port": f"{first}-{first + 1}", "databases": []}).start()
    box.rewire(app={"databases": []})
    ports = {host: shown["port"] for host, shown in by_host(box.json("instance", "show", "--all")).items()}
    box.run("move", "run", ONE, "--to", "uk-1", "--offline")
    report = box.json("move", "run", "--app", "ledger", "--to", "uk-1", "--offline")
    assert "already on box" in by_host(report, "skipped")[ONE] and by_host(report)[TWO]["holder"] == "uk-1"
    created = box.json("instance", "create", "a", "b", "c", "--app", "ledger", "--stopped")
    assert [each["port"] for each in by_host(created).values()] == [
        ports[THREE] + 1, ports[THREE] + 2, ports[ONE]]
