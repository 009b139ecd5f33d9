"""The edge beside nginx and Caddy as plain proxies. Each has one core, and the client and the app share
another.
"""
import contextlib
import os
import re
import resource
import subprocess
from pathlib import Path

from case_idle import copy_document
from edges import NGINX, Edge, is_listening, receive_all
from harness import HOST, Cluster, matching, until
from pair import running
from processes import cpu_seconds, read_proc
from rows import Row, Skipped

CONNECTIONS = 32
APP = """#!/bin/sh
cd "$(mktemp -d "$WITNESS/nginx-XXXXXX")"
echo '{}' | sed "s/PORT/$PORT/" >nginx.conf
exec taskset -c {} /usr/sbin/nginx -p "$PWD" -e stderr -c nginx.conf
"""
SERVER = 'keepalive_requests 1000000000; server { listen 127.0.0.1:PORT; return 200 "hello"; }'
PROXY = """keepalive_requests 1000000000;
upstream app {{ server 127.0.0.1:{app}; keepalive 64; keepalive_requests 1000000000; }}
server {{ listen 127.0.0.1:{port}; location / {{
proxy_pass http://app; proxy_http_version 1.1;
proxy_set_header Connection ""; proxy_set_header Host $http_host;
proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
proxy_set_header X-Forwarded-Host $http_host; }} }}"""
CADDY = "{{\nadmin off\n}}\nhttp://:{port} {{\nbind 127.0.0.1\nreverse_proxy 127.0.0.1:{app}\n}}\n"


def start_peer(cluster, core, app, config, *command):
    """Returns its port and its pid."""
    port, folder = cluster.free_port(), cluster.root / Path(command[0]).name
    folder.mkdir()
    (folder / "config").write_text(config(app=app, port=port))
    process = cluster.own(subprocess.Popen(["taskset", "-c", str(core), *command], cwd=folder,
                                           env={"PATH": os.environ["PATH"], "HOME": str(folder)},
                                           stderr=subprocess.DEVNULL))
    until(lambda: is_listening(port))
    return port, process.pid


def load(port, core, connections, seconds):
    """Returns the requests a second, and the median latency in milliseconds."""
    report = subprocess.check_output([
        "taskset", "-c",
        str(core), "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "-H", f"Host: {HOST}",
        f"http://127.0.0.1:{port}/"], text=True)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    median, unit = re.search(r"50%\s+([\d.]+)(\w+)", report).groups()
    return (float(re.search(r"Requests/sec:\s+(\S+)", report)[1]),
            float(median) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit])


def speed(suite, cluster, edge, proxy_core, other_core):
    app, seconds = edge.box.port, 1 if suite.quick else 4
    (pid, ) = edge.pids()
    for thread in matching(Path(f"/proc/{pid}/task"), "*"):
        os.sched_setaffinity(int(thread.name), {proxy_core})
    proxies = {
        "nginx": start_peer(cluster, proxy_core, app, lambda **ports: NGINX.format(PROXY.format(**ports)),
                            "/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", "config"),
        "Caddy": start_peer(cluster, proxy_core, app, CADDY.format, "caddy", "run", "--adapter", "caddyfile",
                            "--config", "config"),
        "the edge": (edge.port, pid)}
    rates, costs, delays = ({name: Row(f"{what}, {name}", [], unit) for name in proxies}
                            for what, unit in (("Requests a second", "/s"), ("Processor time of a request",
                                                                             "us"), ("Added at the median",
                                                                                     "ms")))
    for _ in range(suite.runs):
        direct = load(app, other_core, 1, 1)[1]
        for name, (port, process) in proxies.items():
            before = cpu_seconds(process)
            rate = load(port, other_core, CONNECTIONS, seconds)[0]
            rates[name].samples.append(rate)
            costs[name].samples.append(1e6 * (cpu_seconds(process) - before) / (rate * seconds))
            delays[name].samples.append(load(port, other_core, 1, 1)[1] - direct)
    own = rates.pop("the edge")
    yield from rates.values()
    yield own.at_least_times(0.7, rates["nginx"].median, "nginx")
    yield own.at_least_times(1, rates["Caddy"].median, "Caddy")
    yield from costs.values()
    yield from (row.at_most(0.3) if name == "the edge" else row for name, row in delays.items())


def memory(suite, cluster, edge, other):
    hosts, held = (300, 200) if suite.quick else (10000, 5000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1], ) * 2)
    for number in range(1, hosts):
        host = f"{number}.{HOST}"
        copy_document(cluster.record_file(), cluster.record_file(host), host=host, holder="us-1")
    cluster.advance(other.box, "sealed")
    until(lambda: edge.ask(f"/.rehome/ask?domain={hosts - 1}.{HOST}", host="127.0.0.1") == 200)
    request = b"POST / HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\nContent-Length: 1000\r\n"
    request += b"Cookie: %s\r\n\r\n%s"
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(edge.open(request % (b"c" * 500, b"b" * 1000))) for _ in range(held)]
        edge.await_held(held)
        cluster.abort()
        assert {receive_all(client)[:12] for client in clients} == {b"HTTP/1.1 200"}
    peak = int(re.search(r"VmHWM:\s*(\d+)", read_proc(f"/proc/{edge.pids()[0]}/status"))[1]) / 1024
    yield Row(f"Peak memory, {hosts:,} hosts and {held:,} held", [peak], "MiB").at_most(100)


def measure(suite):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Skipped("this takes two cores")
    with running(Cluster()) as cluster:
        program = cluster.root / "app.sh"
        program.write_text(APP.format(NGINX.format(SERVER), cores[1]))
        edge, other = (Edge(cluster, name, app={"command": ["/bin/sh", str(program)], "outside":
                                                ["*"]}).start() for name in ("ie-1", "uk-1"))
        edge.create()
        yield from speed(suite, cluster, edge, *cores[:2])
        yield from memory(suite, cluster, edge, other)
