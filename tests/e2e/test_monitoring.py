"""Metrics, health, logs, and what systemd is told."""
import json
import os
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from edges import Edge
from harness import HOST, PATIENCE, REHOME, until
from paged import Pager, wired

CONFIG = Path(__file__).parents[2] / "config"


def get(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=PATIENCE) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def metrics(url):
    lines = [line.rsplit(" ", 1) for line in get(url + "/metrics")[1].splitlines() if line[0] != "#"]
    return {name.removeprefix("rehome_"): float(value) for name, value in lines}


def monitored(box, **config):
    box.configure(metrics={"listen": "127.0.0.1:0"}, **config)
    return re.findall(r"metrics are at (\S+)/metrics", box.log())[-1]


def test_agent_and_console_count_moves_and_promtool_accepts_both(cluster, a, b):
    source = monitored(a, **wired(Pager(cluster, "down").be(outcome=1)))
    target = monitored(b, hooks={"watch": "off"})
    console = cluster.console()
    cluster.advance(b, "sealed")
    for url in (source, target, console):
        until(lambda: metrics(url)['moves{state="sealed"}'] == 1)
    cluster.abort()
    for url in (source, target, console):
        until(lambda: metrics(url)['moves_ended_total{outcome="aborted"}'] == 1)
    a.run("instance", "replicate", HOST, "--every", "1h")
    pause = cluster.verb("run", "--to", b.name)["last"]["pause_ms"]

    for url in (source, target, console):
        found = until(lambda: (now := metrics(url))['moves_ended_total{outcome="done"}'] == 1 and now)
        assert found['moves{state="sealed"}'] == 0 and found["move_pause_seconds_sum"] >= pause / 1000
        assert found['hook_duration_seconds_count{hook="store.get"}'] > 0
        assert found['roles_not_armed{role="watch"}'] == (url != source)
        until(lambda: metrics(url)["pages_pending"] == (url != target))
        exposed = get(url + "/metrics")[1]
        subprocess.run(["promtool", "check", "metrics"], input=exposed, text=True, check=True)
    assert metrics(source)['round_bytes_total{direction="sent"}'] > 0
    assert metrics(target)['round_bytes_total{direction="received"}'] > 0
    until(lambda: f'standby_age_seconds{{host="{HOST}"}}' in metrics(target))
    assert not re.search("acme|ie-1", get(console + "/metrics")[1])


def test_promtool_accepts_the_alerts_and_the_dashboard_and_they_use_only_real_metrics(cluster, tmp_path):
    alerts = CONFIG / "monitoring" / "alerts.yml"
    panels = json.loads((CONFIG / "monitoring" / "dashboard.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "5m") for each in panels for target in each["targets"]]
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "panels.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", alerts, tmp_path / "panels.json"], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")], check=True)

    edge = Edge(cluster, "ie-1").start()
    exposed = get(f"http://127.0.0.1:{edge.metrics_port}/metrics")[1] + get(cluster.console() + "/metrics")[1]
    used = set(re.findall(r"\b(rehome_\w+?)(?:_bucket)?\b", alerts.read_text() + " ".join(queries)))
    assert len(used) > 15 and used - set(re.findall(r"# TYPE (\w+)", exposed)) == set()


def test_health_follows_the_store_and_no_other_route_is_open(cluster, a):
    urls = [monitored(a), cluster.console()]
    for url in urls:
        assert get(url + "/healthz") == (200, '{"ok":true,"problems":[]}\n')
        assert get(url + "/v1/moves")[0] == 404
    cluster.store.rename(cluster.root / "away")
    for url in urls:
        until(lambda: get(url + "/healthz")[0] == 503 and metrics(url)["store_up"] == 0)
    (cluster.root / "away").rename(cluster.store)
    for url in urls:
        until(lambda: get(url + "/healthz")[0] == 200)


def test_each_line_of_a_json_log_is_an_object(cluster):
    box = cluster.box("ie-1", log_format="json", trace=["store.list"], app={"user": 'no"body\\\n'}).start()
    until(lambda: "store.list" in box.log())
    box.stop()
    lines = [json.loads(line) for line in box.log().splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert {"trace", "info", "warning"} <= {line["level"] for line in lines}
    assert any('no"body\\' in line["message"] for line in lines)


@pytest.mark.parametrize("command", ["agent", "console"])
def test_the_service_manager_hears_of_readiness_life_and_the_end(cluster, command):
    box = cluster.box("ie-1", console={"listen": "127.0.0.1:0"})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(box.root / "notify"))
        manager.settimeout(PATIENCE)
        environment = {**os.environ, "NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "400000"}
        process = box.spawn(command, env=environment)
        assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        for number, expected in [(signal.SIGHUP, [b"RELOADING=1", b"READY=1"]),
                                 (signal.SIGTERM, [b"STOPPING=1"])]:
            process.send_signal(number)
            news = (message for message in iter(lambda: manager.recv(100), None) if message != b"WATCHDOG=1")
            assert [next(news) for _ in expected] == expected
    assert process.wait(PATIENCE) == 0


def test_systemd_accepts_the_units_and_the_guard(tmp_path):
    shop = "[Service]\nExecStart=/bin/true\n" + (CONFIG / "examples" / "systemd-guard.conf").read_text()
    units = {"shop.service": shop, **{path.name: path.read_text() for path in CONFIG.glob("systemd/*")}}
    for name, content in units.items():
        (tmp_path / name).write_text(content.replace("/usr/bin/rehome", str(REHOME)))
    done = subprocess.run(["systemd-analyze", "verify", *(tmp_path / name for name in units)],
                          capture_output=True, text=True)
    assert (len(units), done.returncode) == (3, 0) and str(tmp_path) not in done.stderr, done.stderr
