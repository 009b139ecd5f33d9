"""What an operator meets with a bucket: checks, messages, permissions and the bill."""
import base64
import hashlib
import json
import os
import re
import time
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from harness import HOST, until
from s3_cluster import wired_with
from s3_servers import KEYS, REGION


def problem_of(box):
    checked = box.run("--json", "check", status=1)
    assert KEYS["secret_access_key"] not in checked.stdout + checked.stderr
    (problem, ) = json.loads(checked.stdout)["problems"]
    return problem


def test_a_url_and_the_usual_variables_are_all_that_a_box_needs(cluster, minio_with_tls):
    server = minio_with_tls
    url = server.url(server.new_bucket("plain"), host="s3.localhost") + "&addressing=virtual"
    box = cluster.box("a", store=url, data_store="./bulk")
    environment = {"AWS_CA_BUNDLE": server.ca_file, "https_proxy": f"http://127.0.0.1:{cluster.free_port()}",
                   **{f"AWS_{name.upper()}": value for name, value in KEYS.items()}}
    assert box.json("store", "create", env=environment)["created"] == ["store", "data store"]
    assert box.json("check", env=environment)["ok"]
    providers = {each["hook"]: each["provider"] for each in box.json("hooks")}
    assert providers["store.put"] == "store-s3, store-dir"
    box.configure(hooks={"store": "store-dir"})
    assert "store-dir serves file:// stores" in problem_of(box)


def test_a_box_with_only_directories_never_loads_the_plugin(cluster, a, b):
    cluster.verb("run", "--to", b.name)
    for box in (a, b):
        mapped = Path(f"/proc/{box.agent.pid}/maps").read_text()
        assert "store-dir" in mapped and "store-s3" not in mapped


@pytest.mark.parametrize("changes, words", [
    ({"plugins": wired_with(access_key_id="nobody")}, "does not know the access key in the config"),
    ({"plugins": wired_with(secret_access_key="mistyped")}, "the secret key in the config is wrong"),
    ({"plugins": wired_with(session_token="made-up")}, "token in the config has expired, or is wrong"),
    ({"hooks": {"clock": {"stub": "ok", "result": {"offset": -3600_000}}}}, "clock is 1h behind that of"),
    ({"plugins": wired_with(ca_file=None)}, "is not trusted; name its authority in AWS_CA_BUNDLE"),
    ({"url": {"host": "localhost"}}, "is not trusted; it is for another host"),
    ({"url": {"bucket": "no-such"}}, "the bucket no-such does not exist"),
    ({"url": {"region": "us-west-2"}}, f"is in region {REGION}, not us-west-2"),
], ids=["key", "secret", "token", "clock", "authority", "host", "bucket", "region"])
def test_each_mistake_gets_a_message_that_names_it(cluster, minio_with_tls, changes, words):
    server, changes = minio_with_tls, dict(changes)
    box = cluster.box("a", store=server.url(**{"bucket": "ready", **changes.pop("url", {})}),
                      plugins=wired_with(**KEYS, ca_file=str(server.ca_file), retry_for="0"))
    box.configure(**changes)
    assert words in problem_of(box)
    refusal = box.json("move", "status", HOST, status=1)
    assert refusal["code"] == "store_unavailable" and words in refusal["error"]


def test_a_url_with_a_key_in_it_is_refused_before_it_is_published(cluster):
    box = cluster.box("a", data_store="s3://id:hunter2@bucket?endpoint=http://127.0.0.1:1")
    said = box.run("agent", status=1).stderr
    assert "give keys in the environment" in said and "hunter2" not in said
    assert not (cluster.store / "fleet").exists()


@pytest.mark.parametrize("conditions, flaw", [("missing", "is not implemented"), ("ignored", "is ignored")])
def test_a_control_store_without_conditions_is_refused_by_check_the_agent_and_commands(
        s3, minio, conditions, flaw):
    cluster = s3(minio, proxy={})
    cluster.proxy.conditions = conditions
    box = cluster.box("a")
    for said in (problem_of(box), box.run("agent", status=1).stderr,
                 box.run("instance", "create", HOST, "--app", "ledger", status=1).stderr):
        assert f"(If-None-Match) {flaw}" in said and f"(If-Match) {flaw}" in said
    assert cluster.keys("control") == ["deployment.json"]


def test_an_agent_starts_without_its_store_and_probes_it_before_it_joins(s3, minio):
    cluster = s3(minio, proxy={}, retry_for="0")
    cluster.proxy.down, cluster.proxy.conditions = "reset", "missing"
    box = cluster.box("a").start()
    cluster.proxy.down = None
    until(lambda: "choose a store with conditional writes" in box.log())
    assert cluster.keys("control", "fleet/") == []
    cluster.proxy.conditions = "kept"
    until(lambda: cluster.keys("control", "fleet/"))


def test_a_versioned_bucket_works_and_what_lingers_is_noted_until_a_rule_expires_it(s3, minio):
    cluster = s3(minio)

    def configure(bucket, what, xml):
        md5 = base64.b64encode(hashlib.md5(xml.encode()).digest()).decode()
        minio.must("PUT", f"/{bucket}", {what: ""}, xml.encode(), {"content-md5": md5})

    a, b = (cluster.box(f"{region}-1", region=region).start() for region in ("ie", "uk"))
    for bucket in cluster.buckets.values():
        configure(bucket, "versioning",
                  "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
    a.create()
    (a.dir() / "ballast").write_bytes(os.urandom(1 << 20))
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
    until(lambda: not cluster.keys("uk"))
    until(lambda: f"the bucket {cluster.buckets['uk']} is versioned" in a.log() + b.log())
    assert "(1.0 MiB of removed rounds so far)" in b.json("check")["notes"][1]
    for bucket in cluster.buckets.values():
        configure(bucket, "lifecycle", example("xml"))
    assert b.json("check")["notes"] == []


def example(language):
    page = (Path(__file__).parents[2] / "docs" / "stores.md").read_text()
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_temporary_keys_under_the_documented_policy_do_a_move_and_reach_no_further(s3, minio, tmp_path):
    cluster = s3(minio)
    policy = json.loads(example("json"))
    for statement in policy["Statement"]:
        statement["Resource"] = [statement["Resource"].replace("BUCKET", each)
                                 for each in cluster.buckets.values()]
    form = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "Policy": json.dumps(policy)})
    granted = ElementTree.fromstring(
        minio.must("POST", "/", body=form.encode(), service="sts",
                   headers={"content-type": "application/x-www-form-urlencoded"}))
    keys = {each.tag.split("}")[1]: each.text for each in granted.find(".//{*}Credentials")}
    (tmp_path / "keys").write_text(json.dumps({"Version": 1, **keys}))
    cluster.settings = {"credential_process": ["cat", str(tmp_path / "keys")]}
    a, b = (cluster.box(f"{region}-1", region=region).start() for region in ("ie", "uk"))
    a.create()
    assert a.json("check")["ok"] and cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
    stranger = cluster.box("c", store=cluster.url("control").replace("/rehome?", "/other?"))
    assert "are denied access to" in problem_of(stranger)


@pytest.mark.thorough
def test_an_idle_agent_asks_no_more_of_the_store_for_many_instances_than_for_one(s3, minio, record_property):
    """A heartbeat of 200 ms makes every round of the agent's come up within the time that is watched."""
    watched, clusters = 4, {count: s3(minio, proxy={}) for count in (1, 12)}
    for count, cluster in clusters.items():
        quiet = {"command": ["sleep", "infinity"], "port": None, "env": None, "health": None}
        box = cluster.box("ie-1", region="ie", app=quiet, moves={"heartbeat": "200ms"}).start()
        for index in range(count):
            box.run("instance", "create", f"host-{index}.example.com", "--app", "ledger")
        until(lambda: sum(host["running"] for host in cluster.document("fleet/ie-1.json")["hosts"]) == count)

    def requests_within(seconds):
        before = {count: len(each.proxy.requests) for count, each in clusters.items()}
        end = time.monotonic() + seconds
        until(lambda: time.monotonic() > end)
        return [each.proxy.requests[before[count]:] for count, each in clusters.items()]

    requests_within(1)
    one, many = requests_within(watched)
    assert [path for _, path in one + many if "example.com" in path] == []
    assert len(many) <= 1.25 * len(one) and len(one) < 30 * watched
    record_property("figure", f"20 idle heartbeats: {len(one)} requests for 1 instance, {len(many)} for 12")
