"""What scripts and plugins get of rehome's environment, and what they can give away of a secret."""
import base64
import json
import urllib.parse
from pathlib import Path

import pytest

from harness import HOST, fake, until

AWS_KEY = "aws-secret-of-the-agent"
SECRET = "correct horse/battery"
PAGE = json.dumps({"level": "incident", "host": HOST, "box": "a", "time": "2026-01-01T00:00:00Z"})


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name, value in {
        "AWS_SECRET_ACCESS_KEY": AWS_KEY, "TOKEN": SECRET, "ZONE": "example.com", "SSL_CERT_DIR": "/etc/ssl",
        "https_proxy": "http://proxy.test", "ALL_PROXY": "http://me:hush@proxy.test"
    }.items():
        monkeypatch.setenv(name, value)


def call_page(box, **keywords):
    return box.run("hooks", "call", "page", "--args", "-", input=PAGE, **keywords)


def variables_in(file):
    return dict(each.split("=", 1) for each in file.read_text().split("\0") if each)


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return children + [further for child in children for further in descendants(child)]


def noting_environment(file):
    return {"exec": ["/bin/sh", "-c", f"cat /proc/$$/environ >{file}"]}


@pytest.mark.parametrize("hook", ["before_cut", "clock"])
def test_a_script_gets_only_harmless_variables(cluster, hook):
    cluster.ops.configure(hooks={hook: noting_environment(cluster.root / "seen")})
    moment = {"host": HOST, "app": "a", "move": "mv_1", "mode": "live", "box": "a", "source": "a",
              "target": "b"}
    cluster.ops.run("hooks", "call", hook, "--args", "-", input=json.dumps({} if hook == "clock" else moment))
    seen = variables_in(cluster.root / "seen")
    assert {"AWS_SECRET_ACCESS_KEY", "TOKEN", "ZONE", "ALL_PROXY"} & set(seen) == set()
    assert {"PATH", "SSL_CERT_DIR", "https_proxy"} <= set(seen)


def test_a_script_gets_what_its_entry_lists(cluster):
    (cluster.ops.root / "token").write_text("from-a-file\n")
    listed = {"pass_env": ["ZONE", "UNSET"], "env": {"A": "1.10", "B": {"env": "TOKEN"},
                                                     "C": {"file": "token"}}}
    cluster.ops.configure(hooks={"page": {**noting_environment(cluster.root / "seen"), **listed}})
    call_page(cluster.ops)
    seen = variables_in(cluster.root / "seen")
    assert [seen.get(name) for name in ("ZONE", "UNSET", "A", "B", "C", "TOKEN")] == [
        "example.com", None, "1.10", SECRET, "from-a-file", None
    ]


def test_a_script_whose_secret_is_missing_disarms_its_role(cluster):
    box = cluster.box("a", hooks={"before_start": {"exec": ["true"], "env": {"A": {"env": "UNSET"}}}})
    checked = box.json("check", status=2)
    assert checked["roles"]["landing"] == {"armed": False, "missing": ["before_start"]}
    assert "env.A has no value" in checked["problems"][0] and "UNSET" in checked["problems"][0]


def test_no_helper_process_of_an_isolated_plugin_has_the_agents_keys(cluster):
    def helpers_variables():
        return [variables_in(Path(f"/proc/{pid}/environ")) for pid in descendants(box.agent.pid)]

    plugin = {"library": fake("unruly"), "config": {"token": {"env": "TOKEN"}}}
    box = cluster.box("a", plugins={"p": plugin}, hooks={"page": ["p"]}).start()
    for seen in until(helpers_variables):
        assert "PATH" in seen and {"AWS_SECRET_ACCESS_KEY", "TOKEN", "ZONE"} & set(seen) == set()
    assert '"token": "[redacted]"' in call_page(box).stdout
    before = descendants(box.agent.pid)
    box.rewire(plugins={"p": {"pass_env": ["ZONE"]}})
    until(lambda: not set(before) & set(descendants(box.agent.pid)))
    assert {seen["ZONE"] for seen in helpers_variables()} == {"example.com"}
    box.write_config(plugins={"p": {"isolation": "none"}})
    assert "has no environment of its own" in box.run("check", status=2).stdout


def test_a_secret_is_redacted_from_an_ok_result_but_not_from_what_is_carried(cluster, a, b):
    landed = b.root / "landed"
    plugins = {"blabber": {"library": fake("blabber"), "config": {"token": {"env": "TOKEN"}}}}
    a.rewire(plugins=plugins, items={"token": {"seal": "blabber", "land": {"exec": ["false"]}}})
    b.rewire(plugins=plugins, hooks={"landing.env-pin": "blabber"}, items={"token": {
        "seal": {"exec": ["cat", str(landed)]}, "land": {"exec": ["sh", "-c", f"jq -j .data >{landed}"]}}})
    cluster.advance(b, "landed")
    assert cluster.item("env-pin")["detail"] == "the token is [redacted]"
    assert landed.read_text() == f"the token is {SECRET}"


def test_an_encoded_secret_is_redacted_and_a_short_one_is_not_spelled_out(cluster, monkeypatch):
    monkeypatch.setenv("SHORT", "at")
    logins = [base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")]
    forms = [*logins, SECRET.encode().hex(), urllib.parse.quote(SECRET, safe="")]
    script = f"echo {' '.join(forms)} that is at >&2; exit 1"
    (cluster.root / "pager").write_text(script)
    plugins = {name: {"library": fake("unruly"), "config": {"token": {"env": name}}}
               for name in ("TOKEN", "SHORT")}
    cluster.ops.configure(plugins=plugins, hooks={"page": {"exec": ["sh", str(cluster.root / "pager")]}})
    said = call_page(cluster.ops, status=1).stdout
    assert [form for form in forms if form[8:-2] in said] == [] and "that is [redacted]" in said
