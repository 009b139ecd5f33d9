"""The guide docs/hosting.md, with real Caddy and Fossil. Its commands must print what it shows."""
import os
import re
import shutil

import pytest

from edges import Caddy, Front
from harness import replace, until
from reader import Reader
from sleeping import await_asleep, starts
from test_sdk import shell

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing users takes root")


def shape(output):
    """Without what differs from run to run: passwords, measures, uids and dates. Statuses stay."""
    output = re.sub(r'password is "\w+"', "password", output)
    return sorted(
        re.sub(r"\d+\.\d+|\d{5,}|\d{4}-\S+", "N", " ".join(line.split())) for line in output.splitlines())


def test_an_empty_box_comes_to_host_customers_that_sleep(cluster):
    reader = Reader(cluster, "docs/hosting.md", "ie-1")
    (box, ) = reader.boxes
    edge, first = Front(cluster.free_port()), cluster.ports.take_range(2)
    reader.words = {"8000": edge.port, "20000-20999": f"{first}-{first + 1}"}
    reader.take("apt install")
    reader.give("rehome init")
    reader.write("/etc/rehome/rehome.yaml", reader.blocks("yaml")[0])
    reader.give("rehome store create")
    assert "warning" not in reader.give("rehome check")
    reader.give("systemctl enable")
    reader.take("systemctl restart caddy")
    caddy = Caddy(cluster, edge, "\n" + reader.blocks("caddyfile")[0])
    replace(box.root / "bin/curl", f'#!/bin/sh\nexec {shutil.which("curl")} --noproxy "*" --insecure '
            f'--connect-to ::127.0.0.1:{caddy.port} "$@"\n')
    (box.root / "bin/curl").chmod(0o755)

    sessions = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", reader.page)
    assert [line for script, _ in sessions for line in script.splitlines()] == reader.lines
    for script, shown in sessions:
        # One command is meant to fail. What they all print is checked instead.
        output = shell(f"set +e; PATH={box.root}/bin:$PATH\n{reader.local(box, script)}true", box.root)
        assert shape(output) == shape(reader.local(box, shown)), output

    customer = "globex.example.com"
    await_asleep(box, customer)
    assert starts(box, customer) == 1
    box.registry("UPDATE timers SET due = 1")
    box.registry("UPDATE instances SET next_due = 1 WHERE host = ?", customer)
    until(lambda: box.registry("SELECT due FROM timers") != [(1, )])
    assert starts(box, customer) == 2
    assert edge.ask("/timeline", host=customer) == 302, "only somebody who has logged in may read it"
    box.stop()
    assert "timer digest" not in box.log()
