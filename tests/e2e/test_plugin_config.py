"""A plugin's entry: its pin, its schema and its secrets; and the ways to watch a hook at work."""
import contextlib
import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, HOST, fake, matching, until

SECRET = "correct-horse-battery"


def page_args(subject=""):
    return json.dumps(
        {"level": "incident", "subject": subject, "host": HOST, "box": "a", "time": "2026-01-01T00:00:00Z"})


def page(box, *options, subject="", **keywords):
    return box.run(*options, "hooks", "call", "page", "--args", "-", input=page_args(subject), **keywords)


def write_pager(box, config, isolation="process"):
    """`config` is YAML, and begins on line 11."""
    box.file.write_text(f"""box: ops
data_dir: data
key_file: {box.cluster.key}
store: {box.cluster.store}
hooks: {{page: p}}
plugins:
  p:
    library: {fake("unruly")}
    isolation: {isolation}
    config:
""" + "".join(f"      {line}\n" for line in config))


def digest_of(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def names_of_children(process):
    for stat in matching(Path("/proc"), "[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, rest = stat.read_text().split("(", 1)[1].rsplit(")", 1)
            if rest.split()[1] == str(process.pid):
                yield name


def test_pinned_bundled_plugins_run_from_memory_and_find_their_programs(live):
    pins = {name: {"library": name, "sha256": digest_of(BUILD / "lib" / "rehome" / f"{name}.so")}
            for name in ("runtime-process", "replica")}
    for box in (live.a, live.b):
        box.configure(plugins=pins)
        assert "/memfd:replica.so" in Path(f"/proc/{box.agent.pid}/maps").read_text()
    live.to_preparing()
    until(lambda: "wal-follower" in names_of_children(live.a.agent))
    live.unblock()
    assert live.end()["outcome"] == "done"
    assert live.b.serves()


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_no_code_runs_of_a_library_that_differs_from_its_pin(cluster, isolation):
    entry = {"library": fake("crashing-load"), "isolation": isolation, "sha256": digest_of(fake("unruly"))}
    cluster.ops.configure(plugins={"p": entry})
    (problem,) = cluster.ops.json("check", status=2)["problems"]
    assert f"its sha256 is {digest_of(fake('crashing-load'))}, not the pinned one" in problem


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_check_gives_every_problem_of_a_plugins_config_with_its_line(cluster, isolation):
    box = cluster.ops
    write_pager(box, [
        "lable: x", "retries: 0", "does: sulk", "token: {env: REHOME_TEST_UNSET}", "pid: x", "routes:",
        "  - url: {file: absent}", "  - uri: x", "  - url: [x]"
    ], isolation)
    problems = [problem.removeprefix(f"{box.file}:").replace(" plugins.p.config.", " ")
                for problem in box.json("check", status=2)["problems"]]
    expected = [
        "11: lable: unknown key; did you mean 'label'?",
        "12: retries: expected number greater than or equal to 1",
        "13: does: expected one of crash, hang, flood, fork, leak",
        "14: token: the environment variable 'REHOME_TEST_UNSET' is not set",
        "15: pid: unknown key; did you mean 'pids'?",
        f"17: routes.0.url: cannot open {box.root}/absent",
        "18: routes.1.uri: unknown key; did you mean 'url'?",
        "18: routes.1.url: this key is missing",
        "19: routes.2.url: expected string, but found array",
    ]
    assert len(problems) == len(expected), problems
    assert [problem[:len(start)] for problem, start in zip(sorted(problems), expected)] == expected
    assert "has a bad config" in page(box, status=1).stdout


def test_a_bundled_plugin_that_takes_no_config_refuses_one(cluster):
    cluster.ops.configure(plugins={"event-log": {"library": "event-log", "config": {"colour": "red"}}})
    assert "config.colour: unknown key; remove it" in cluster.ops.run("check", status=2).stdout


@pytest.mark.parametrize("written", ["1.10", "8081", "true"])
def test_a_scalar_that_the_schema_wants_as_a_string_keeps_its_spelling(cluster, written):
    write_pager(cluster.ops, [f"label: {written}", "retries: 3"])
    assert json.loads(page(cluster.ops, "--json").stdout)["result"]["label"] == written


@pytest.mark.parametrize("isolation, source", [("none", "{env: TOKEN}"), ("process", "{file: token}")])
def test_a_secret_reaches_its_plugin_and_is_shown_nowhere(cluster, isolation, source):
    box, environment = cluster.ops, {**os.environ, "TOKEN": SECRET}
    (box.root / "token").write_text(SECRET + "\n")
    write_pager(box, [f"token: {source}"], isolation)
    assert '"token": "[redacted]"' in page(box, env=environment).stdout
    leaked = page(box, subject="leak", env=environment, status=1)
    assert "fail: the token is [redacted]: the token is [redacted]\n" in leaked.stdout
    assert re.search(r"warning: .*the token is \[redacted\]", leaked.stderr) and SECRET not in leaked.stderr
    if isolation == "process":
        assert "plugin p: printed: the token is [redacted]" in leaked.stderr and SECRET not in leaked.stdout
        assert "plugin p: stopping" in leaked.stderr


def test_a_trace_has_the_provider_time_and_outcome_of_the_named_hooks_and_no_arguments(cluster):
    box = cluster.ops
    box.configure(trace=["store", "page"], log_level="error", hooks={"page": {"stub": "wait"}})
    traced = page(box, subject="private", status=1).stderr
    assert re.fullmatch(r"\S+ trace: page by a stub: wait \(other\) in [\d.]+ ms, for \S+\n", traced)
    assert "trace: store.put by store-dir: ok in" in box.run("check").stderr
    box.configure(trace=["page"])
    assert box.run("check").stderr == ""
    box.configure(trace=True)
    assert "store.put" in box.run("check").stderr
    box.configure(trace=["stroe"])
    assert "did you mean 'store'?" in box.run("check", status=2).stderr


@pytest.mark.parametrize("hook, args, words", [
    ("pgae", page_args(), "did you mean 'page'?"),
    ("store.put", "{}", "not a leaf hook"),
    ("page", "{", "not valid JSON"),
    ("page", '{"subject": 7}', "subject: expected string, but found integer"),
    ("page", "{}", "host: this key is missing"),
])
def test_hooks_call_refuses_what_is_no_call_of_a_leaf_hook(cluster, hook, args, words):
    assert words in cluster.ops.run("hooks", "call", hook, "--args", "-", input=args, status=2).stderr


def test_hooks_call_says_when_a_hook_is_off_or_stubbed(cluster):
    assert json.loads(page(cluster.ops, "--json", status=1).stdout)["code"] == "not_wired"
    cluster.ops.configure(hooks={"page": {"stub": "ok"}})
    assert page(cluster.ops).stdout == "stubbed\n"


def test_check_covers_the_plugins_of_items(cluster):
    cluster.ops.configure(items={"cert": {"seal": "event-log", "land": {"stub": "ok"}}})
    assert "plugin event-log does not provide item.seal" in cluster.ops.run("check", status=2).stdout
