"""Setting a box up, bad usage, and the move commands through a console."""
import json
import os
import socket
from pathlib import Path

import pytest
import yaml

from harness import HOST, read_json, rehome


def test_init_writes_a_config_that_checks_and_a_second_box_joins_with_its_key(cluster):
    first, second = cluster.root / "one" / "rehome.yaml", cluster.root / "two" / "rehome.yaml"
    made = json.loads(rehome("--json", "init", env={**os.environ, "REHOME_CONFIG": str(first)}).stdout)
    assert (first.parent / "key.txt").stat().st_mode & 0o777 == 0o600
    assert "ok" in rehome("check", "--config", first).stdout
    joined = rehome("init", "--json", "--config", second, "--key", made["key_file"], "--box", "two",
                    "--region", "no", "--store", first.parent / "store")
    assert json.loads(joined.stdout)["recipient"] == made["recipient"]
    rehome("check", "--config", second)
    for again in (["init", "--config", first], ["keygen", made["key_file"]]):
        before = (first.read_bytes(), (first.parent / "key.txt").read_bytes())
        assert "exists already" in rehome(*again, status=3).stderr
        assert (first.read_bytes(), (first.parent / "key.txt").read_bytes()) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only a root agent runs an app as root")
def test_check_warns_of_an_app_that_would_run_as_root_without_saying_so(cluster):
    (warning, ) = cluster.box("a", app={"user": None}).json("check")["warnings"]
    assert "app ledger" in warning and "`user: root`" in warning
    assert cluster.box("b", app={"user": "root"}).json("check")["warnings"] == []


def test_every_example_app_that_rehome_runs_has_an_unprivileged_user(cluster):
    rehome("init", "--config", cluster.root / "new.yaml")
    examples = [(cluster.root / "new.yaml").read_text().replace("\n  # ", "\n  ")]
    examples += [file.read_text() for file in (Path(__file__).parents[2] / "config/examples").glob("*.yaml")]
    apps = [app for example in examples for app in yaml.safe_load(example)["apps"].values()]
    assert len(apps) > 5
    assert [app for app in apps if "runtime" not in app and app.get("user", "root") == "root"] == []


def test_a_bad_config_is_reported_whole_with_exit_status_2(cluster):
    file = cluster.root / "bad.yaml"
    file.write_text(
        "box: a\ndata_dir: data\nkey_file: k\nstore: ./s\nregoin: ie\nhooks:\n  landing.timer: off\n")
    problems = json.loads(rehome("--config", file, "--json", "check", status=2).stdout)["problems"]
    assert len(problems) == 2 and f"{file}:5" in problems[0] and "region" in problems[
        0] and "landing.timers" in problems[1]
    assert json.loads(rehome("--config", file, "--json", "box", "list",
                             status=2).stdout)["code"] == "invalid_config"


@pytest.mark.parametrize("arguments, words", [
    (["frobnicate"], "frobnicate"),
    (["move"], "rehome move --help"),
    (["move", "run", HOST], "--to"),
    (["move", "status", "../etc"], "not a host name"),
    (["instance", "create", HOST, "--app", "ledger", "--from", "/no/such/place"], "/no/such/place"),
    (["instance", "list", "--console", "http://127.0.0.1:1"], "only the move commands"),
    (["plugin", "list", "--console", "http://127.0.0.1:1"], "only the move commands"),
    (["move", "list", "--ca-file", "ca.pem"], "goes with --console"),
])
def test_bad_usage_is_one_json_document_and_exit_status_2(cluster, arguments, words):
    refused = cluster.box("a").json(*arguments, status=2)
    assert refused["code"] == "invalid_request" and words in refused["error"]


def test_create_refuses_bad_input_and_leaves_nothing(cluster):
    a = cluster.box("a")
    site = cluster.root / "site"
    site.mkdir()
    (cluster.root / "env").write_text("GOOD=1\nBAD='hush\n")
    assert a.refusal("instance", "create", HOST, "--app", "shop")["code"] == "app_unknown"
    refused = a.json("instance", "create", HOST, "--app", "ledger", "--env-file", cluster.root / "env",
                     status=1)
    assert "2" in refused["error"] and "hush" not in refused["error"]
    with open(site / "busy", "w"):
        assert str(os.getpid()) in a.json("instance", "create", HOST, "--app", "ledger", "--from", site,
                                          status=1)["error"]
    assert a.json("instance", "list") == [] and not a.home().exists()


def token(cluster, name, role):
    return cluster.ops.run("token", "create", name, "--role", role).stdout.removesuffix("\n")


def test_the_move_commands_work_through_a_console_with_no_config(cluster, a, b):
    url = cluster.console()

    def remote(secret, *arguments, status=0):
        environment = {"REHOME_TOKEN": secret, "REHOME_CONFIG": "/no/such/file"}
        return json.loads(
            rehome("--json", "--console", url, "move", *arguments, env=environment, status=status).stdout)

    secret = token(cluster, "deploy-bot", "operator")
    assert remote(secret, "status", HOST) == cluster.view()
    assert remote(secret, "run", HOST, "--to", "uk", "--offline", "--dry-run")["ok"]
    assert remote(secret, "stage", HOST, "--to", "uk")["staging"]["ready"]
    assert remote(secret, "start", HOST, "--to", "uk-1", "--offline")["requested_by"] == "deploy-bot"
    assert remote(secret, "open", HOST, status=3)["code"] == "wrong_state"
    assert remote(secret, "seal", HOST, "--wait")["state"] == "sealing"
    assert len(remote(secret, "list")) == 1
    remote(secret, "abort", HOST)
    assert remote(secret, "follow", HOST, status=4)["last"]["outcome"] == "aborted"
    assert remote(secret, "run", HOST, "--to", "uk", "--offline")["last"]["outcome"] == "done"
    assert remote(secret, "log", HOST)[0]["by"] == "deploy-bot" and b.entries() == [1]
    assert "token" in remote(token(cluster, "guest", "member"), "status", HOST, status=None)["error"]


def test_members_and_bad_tokens_get_the_very_bytes_of_an_unknown_route(cluster, a):
    host, port = cluster.console().removeprefix("http://").split(":")

    def ask(method, path, secret):
        with socket.create_connection((host, int(port))) as connection:
            authorization = f"Authorization: Bearer {secret}\r\n" if secret else ""
            connection.sendall(
                f"{method} {path} HTTP/1.1\r\nHost: x\r\n{authorization}Content-Length: 1\r\n\r\n{{".encode())
            return connection.makefile("rb").read()

    operator, revoked = token(cluster, "ops", "operator"), token(cluster, "former", "operator")
    cluster.ops.run("token", "revoke", "former")
    strangers = [token(cluster, "guest", "member"), revoked, operator[:-1] + "x", "nonsense", None]
    unknown = ask("GET", "/v1/no/such/route", operator)
    assert unknown.startswith(b"HTTP/1.1 404")
    routes = read_json(Path(__file__).parents[2] / "docs" / "openapi.json")["paths"]
    for path, methods in routes.items():
        for method in {"get", "post"} & set(methods):
            real = path.replace("{host}", HOST)
            assert ask(method.upper(), real, operator) != unknown
            assert {ask(method.upper(), real, secret) for secret in strangers} == {unknown}
