"""Times the first request to the sample app: through a wake, and when it is started in other ways."""
import socket
import statistics
import subprocess
import time

from edges import Edge, receive_all
from harness import BUILD, HOST, until
from pair import default_box
from rows import Row
from sleeping import await_asleep

SAMPLE_APP = next(BUILD.glob("lib/**/sample-app"))
# Between two starts, so that what is left of one does not slow the next.
REST_SECONDS = 0.03


def sleepy_edge(cluster, name="a", ports="10000-10999", **config):
    """With default settings, except that an instance falls asleep almost at once."""
    app = {"command": [str(SAMPLE_APP), "serve", "{port}"], "port": ports, "env": None,
           "health": {"timeout": None, "soak": None}, "sleep": {"after": "50ms"}}
    return Edge(cluster, name, box=default_box(cluster, name, app=app, **config))


def first_answer(port, host=HOST):
    """Keeps trying until the port takes a connection."""
    while True:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                client.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
                answer = receive_all(client)
                assert answer.startswith(b"HTTP/1.1 200"), answer
                return
        time.sleep(0.0001)


def wake_ms(edge, host=HOST):
    await_asleep(edge.box, host)
    time.sleep(REST_SECONDS)
    began = time.perf_counter()
    first_answer(edge.port, host)
    elapsed = 1000 * (time.perf_counter() - began)
    await_asleep(edge.box, host)
    return elapsed


def direct_ms(directory, port):
    time.sleep(REST_SECONDS)
    began = time.perf_counter()
    with subprocess.Popen([SAMPLE_APP, "serve", str(port)], cwd=directory) as app:
        first_answer(port)
        elapsed = 1000 * (time.perf_counter() - began)
        app.terminate()
    return elapsed


def activated_ms(directory, port):
    """With systemd's own tool for it, which becomes the app at the first connection."""
    command = ["systemd-socket-activate", f"--listen=127.0.0.1:{port}", SAMPLE_APP, "serve", str(port)]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE) as app:
        until(lambda: b"Listening" in app.stderr.readline())
        time.sleep(REST_SECONDS)
        began = time.perf_counter()
        first_answer(port)
        elapsed = 1000 * (time.perf_counter() - began)
        app.terminate()
    return elapsed


def percentile_99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


def added_rows(label, wakes, direct):
    """What the wakes add to the median of the direct starts."""
    added = Row(label, wakes, "ms").over(direct, "  added to the app's own start")
    yield Row(label, wakes, "ms")
    yield added.at_most(15)
    yield Row("  the same at the 99th percentile", [percentile_99(added.samples)], "ms").at_most(40)
