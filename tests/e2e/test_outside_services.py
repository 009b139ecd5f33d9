"""The ways of hosted services, against mocks on the loopback: keys, limits, clocks and greetings."""
import http.server
import json
import os
import re
import subprocess
import threading
import time
from pathlib import Path

import pytest
import yaml

from harness import REHOME, replace, until
from pagers import Alertmanager, MailServer, config_for, deliver, page, stamp
from s3_cluster import S3Live, wired_with
from s3_servers import KEYS


def test_without_home_the_keys_are_found_in_the_accounts_home_directory(s3, minio):
    cluster = s3(minio)
    cluster.settings = {}
    box, home = cluster.box("a"), cluster.root / "home"
    replace(home / ".aws/credentials", "[default]\n" + "".join(f"aws_{k} = {v}\n" for k, v in KEYS.items()))
    replace(cluster.root / "passwd", f"root:x:0:0::{home}:/bin/sh\n")
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("a private /etc/passwd takes root")
    script = f"mount --bind {cluster.root}/passwd /etc/passwd && env -i {REHOME} --config {box.file} box list"
    subprocess.run(["unshare", "--mount", "sh", "-c", script], check=True)


class RoleEndpoint(http.server.ThreadingHTTPServer):
    """Plays the instance metadata service, with IMDSv2 required, and a container's endpoint at /task."""
    def __init__(self):
        super().__init__(("127.0.0.1", 0), RoleHandler)
        self.url, self.paths = f"http://127.0.0.1:{self.server_port}", []
        self.role, self.life, self.keys = "mover", 3600, {}
        threading.Thread(target=self.serve_forever, args=(0.05, ), daemon=True).start()

    def answer(self, method, path, headers):
        roles = "/latest/meta-data/iam/security-credentials/"
        keys = json.dumps({"AccessKeyId": KEYS["access_key_id"], "SecretAccessKey": KEYS["secret_access_key"],
                           "Token": "", "Expiration": stamp(-self.life), **self.keys})
        if path == "/task":
            return (200, keys) if headers["Authorization"] == "pod token" else (401, "")
        if (method, path) == ("PUT", "/latest/api/token"):
            return (200, "session") if headers["X-aws-ec2-metadata-token-ttl-seconds"] else (400, "")
        if headers["X-aws-ec2-metadata-token"] != "session":
            return 401, ""
        return {roles: (200, self.role), roles + self.role: (200, keys)}[path] if self.role else (404, "")


class RoleHandler(http.server.BaseHTTPRequestHandler):
    def reply(self):
        self.server.paths.append(self.path)
        status, body = self.server.answer(self.command, self.path, self.headers)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_PUT = reply


@pytest.fixture
def role():
    with RoleEndpoint() as endpoint:
        yield endpoint
        endpoint.shutdown()


def test_the_instances_role_gives_keys_and_gives_them_again_before_they_expire(s3, minio, role):
    cluster = s3(minio)
    cluster.settings = {"credential_source": "instance", "credential_endpoint": role.url}
    role.life = 2
    cluster.box("a").start().create()
    asked = len(role.paths)
    until(lambda: len(role.paths) > asked)


@pytest.mark.parametrize("change, words", [
    ({"role": ""}, "it answered 404; check that it is enabled, and that a role is attached"),
    ({"keys": {"Token": "made-up"}}, "session token in the instance metadata service"),
    ({"keys": {"SecretAccessKey": ""}}, "it needs both a key id and a secret"),
])
def test_trouble_with_the_instances_role_is_named(s3, minio, role, change, words):
    cluster = s3(minio)
    cluster.settings = {"credential_source": "instance", "credential_endpoint": role.url, "retry_for": "0"}
    vars(role).update(change)
    said = cluster.box("a").run("box", "list", status=1).stderr
    assert words in said and KEYS["secret_access_key"] not in said


def test_a_containers_role_is_used_only_when_the_config_asks_for_it(s3, minio, role):
    cluster = s3(minio)
    replace(cluster.root / "token", "pod token\n")
    environment = {"HOME": cluster.root, "AWS_EC2_METADATA_SERVICE_ENDPOINT": role.url,
                   "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{role.url}/task",
                   "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": cluster.root / "token"}
    cluster.settings = {}
    box = cluster.box("a")
    assert "`credential_source`" in box.run("box", "list", status=1, env=environment).stderr
    assert role.paths == []
    box.configure(plugins=wired_with(credential_source="container"))
    box.run("box", "list", env=environment)
    assert role.paths == ["/task"]


@pytest.mark.thorough
def test_a_move_keeps_its_pace_where_each_key_takes_one_write_a_second(s3, minio, record_property):
    cluster = s3(minio, proxy={})
    proxy = cluster.proxy
    proxy.write_interval = 1
    live = S3Live(cluster, moves={"heartbeat": "20s"})
    proxy.exchanges.clear()
    began = time.monotonic()
    last = live.run()["last"]
    figure = f"took {time.monotonic() - began:.1f} s and paused for {last['pause_ms']} ms"
    record_property("figure", f"with one write a second to each key, a move {figure}")
    assert (last["outcome"], last["warning"]) == ("done", "")
    live.assert_only(live.b, [1])
    # The command did not probe, and no limit was taken for an outage.
    writes = [each for each in proxy.exchanges if each.method == "PUT" and each.path.startswith("/control")]
    assert not [each for each in writes if "/probes/" in each.path]
    assert not re.search("overloaded|cannot be used", live.a.log() + live.b.log())
    assert "pause lasts at least" in " ".join(live.a.json("check")["notes"])


@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_move_waits_for_objects_that_the_store_shows_late(s3, minio, mode):
    cluster = s3(minio, proxy={})
    cluster.proxy.read_lag = 0.7
    cluster.proxy.late = lambda path: not path.startswith("/control") or path.endswith("/seal.age")
    live = S3Live(cluster)
    last = cluster.verb("run", "--to", live.b.name, *mode)["last"]
    assert (last["outcome"], live.b.entries()) == ("done", [1]) and cluster.proxy.injected["hidden"]


@pytest.mark.parametrize("lead", [0.1, 5, 3600])
def test_an_alert_resolves_although_the_boxs_clock_is_ahead(cluster, lead):
    with Alertmanager(cluster) as manager:
        config = config_for("pager-alertmanager", manager.port)
        clock = {"stub": "ok", "result": {"offset": int(lead * 1000)}}
        box = cluster.box("a", plugins={"alerts": {"library": "pager-alertmanager", "config": config}},
                          hooks={"page": "alerts", "clock": clock})
        box.run("page", "test")
        assert manager.alerts() == []
        # By a process that has had no answer from the server yet.
        deliver("pager-alertmanager", config, page(time=stamp(60)))
        assert len(manager.alerts()) == 1
        deliver("pager-alertmanager", config, page(time=stamp(-lead), firing=False))
        assert manager.alerts() == []


class StrictRelay(MailServer):
    async def handle_EHLO(self, server, session, envelope, name, responses):
        self.greeted = session.host_name = name
        is_qualified = re.fullmatch(r"\[[\d.]+\]|[\w-]+(\.[\w-]+)+", name)
        return responses if is_qualified else ["504 need a qualified name"]


@pytest.mark.parametrize("machine, greeting", [
    ("ie-1", "[127.0.0.1]"), ("localhost.localdomain", "[127.0.0.1]"),
    ("ie-1.example.com", "ie-1.example.com")])
def test_the_mail_pager_greets_with_a_qualified_name_or_its_address(cluster, machine, greeting):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--uts", "true"]).returncode != 0:
        pytest.skip("a private host name takes root")
    with StrictRelay() as relay:
        mail = {"library": "pager-smtp", "config": relay.config(tls="none")}
        box = cluster.box("a", plugins={"mail": mail}, hooks={"page": "mail"})
        script = f"hostname {machine} && {REHOME} --config {box.file} page test"
        subprocess.run(["unshare", "--uts", "sh", "-c", script], check=True)
    assert relay.greeted == greeting and relay.mails


@pytest.mark.parametrize("service, of_container, is_guarded", [
    ({"restart": "no"}, None, True),
    ({"depends_on": {"db": {"condition": "service_started", "restart": True}}}, "no", True),
    ({"deploy": {"restart_policy": {"condition": "none"}}}, "", True),
    ({"restart": "unless-stopped"}, None, False),
    ({"restart": "on-failure:3"}, None, False),
    ({"restart": "no", "deploy": {"restart_policy": {"condition": "any"}}}, None, False),
    ({"deploy": {"restart_policy": {"condition": "on-failure"}}}, None, False),
    ({"deploy": {"restart_policy": {"delay": "5s"}}}, None, False),
    ({"restart": "no"}, "always", False),
])
def test_the_compose_example_calls_no_service_guarded_that_docker_would_restart(
        tmp_path, service, of_container, is_guarded):
    """`of_container` is the policy of the container, if there is one."""
    example = yaml.safe_load((Path(__file__).parents[2] / "config/examples/compose.yaml").read_text())
    replace(tmp_path / "config", yaml.safe_dump({"services": {"shop": service}}))
    replace(tmp_path / "docker", f"""#!/bin/sh
        case "$*" in
          *config) cat {tmp_path}/config;;
          *" ps "*) {"true" if of_container is None else "echo 0123abcd"};;
          inspect*) echo {of_container};;
        esac""")
    (tmp_path / "docker").chmod(0o755)
    done = subprocess.run(example["plugins"]["compose"]["config"]["guarded"],
                          env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert done.returncode == (0 if is_guarded else 1)
