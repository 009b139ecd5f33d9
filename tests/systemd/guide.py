"""Two machines, set up with the commands and files that docs/adopting.md shows."""
import json
import re
from pathlib import Path

from harness import until
from machines import SHARED

HERE = Path(__file__).parent
HOST = "shop.example.com"
CONFIG = "/etc/rehome/rehome.yaml"
UNIT = "/etc/systemd/system/shop.service"
SERVICE = """[Service]
ExecStart=/usr/bin/python3 -S /opt/shop.py
{}
[Install]
WantedBy=multi-user.target
"""
SOCKET = """[Socket]
ListenStream=127.0.0.1:8081
[Install]
WantedBy=sockets.target
"""
# The lines of each kind of unit.
KINDS = {
    "user": "User=shop\nWorkingDirectory=/var/lib/shop",
    "state-directory": "User=shop\nStateDirectory=shop\nStateDirectoryMode=0700\nProtectSystem=strict\n"
                       "PrivateTmp=yes\nRestart=always",
    "dynamic-user": "DynamicUser=yes\nStateDirectory=shop",
    "socket": "User=shop\nStateDirectory=shop",
}
# Only so that the tests wait less.
HASTE = "moves: {heartbeat: 1s}\n"


def blocks(language):
    guide = (HERE.parents[1] / "docs/adopting.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)


def command(words):
    """The guide's one line that has these words."""
    (line, ) = [line for block in blocks("sh") for line in block.splitlines() if words in line]
    return line


def orders(machine, new=None):
    """Those that the service has, after it has taken a new one; None if it does not answer."""
    request = f"-X POST 127.0.0.1:8081/{new}" if new else "127.0.0.1:8081/"
    done = machine.run(f"curl --silent --max-time 20 {request}", status=None)
    return json.loads(done.stdout) if done.returncode == 0 else None


def install_shop(machine, kind, uid):
    machine.write("/opt/shop.py", (HERE / "shop.py").read_text())
    machine.write(UNIT, SERVICE.format(KINDS[kind]))
    if kind != "dynamic-user":
        machine.run(f"useradd --system --uid {uid} shop")
    if kind == "user":
        machine.run("install -d -o shop -g shop -m 750 /var/lib/shop")
    if kind == "socket":
        machine.write(UNIT.replace(".service", ".socket"), SOCKET)
        machine.run("systemctl enable --now shop.socket")
    else:
        machine.run("systemctl enable shop.service")


class Guide:
    """`old` serves order 1, and the service is adopted and guarded. The user `shop` has two different ids."""
    def __init__(self, site, kind, runs_on_new=False):
        self.both = self.old, self.new = site.machine("old-1").boot(), site.machine("new-1").boot()
        for machine, uid in zip(self.both, (901, 902)):
            install_shop(machine, kind, uid)
        for machine in self.both if runs_on_new else [self.old]:
            if kind != "socket":
                machine.run("systemctl start shop.service")
            until(lambda: orders(machine) == [])
        assert orders(self.old, 1) == [1]

        self.old.run(command("init --box old-1"))
        self.old.run(f"cp /etc/rehome/key.txt {SHARED}")
        self.new.run(f"cd {SHARED}; " + command("init --box new-1"))
        for machine in self.both:
            made = machine.path(CONFIG).read_text()
            machine.write(CONFIG, made[:made.index("\napps:") + 1] + HASTE + blocks("yaml")[0])
            machine.run(command("enable --now rehome-agent"))
        self.old.run(command("instance adopt"))
        for machine in self.both:
            machine.write(f"{UNIT}.d/rehome.conf", blocks("ini")[0])
            machine.run(command("daemon-reload"))
            machine.run(command("rehome check"))

    def configure(self, machine, old, new):
        machine.write(CONFIG, machine.path(CONFIG).read_text().replace(old, new))
        machine.run("systemctl restart rehome-agent")

    def move(self, verb, options="", status=0):
        """From whichever machine is up."""
        return (self.old if self.old.init else self.new).rehome(f"move {verb} {HOST} {options}", status)

    def await_state(self, state):
        until(lambda: self.move("status")["state"] == state, state)

    def assert_only(self, holder, expected):
        """`holder` has the orders and can take another, and the other machine cannot start the service."""
        until(lambda: orders(holder) == expected, f"{expected} on {holder.name}")
        assert orders(holder, expected[-1] + 1) == [*expected, expected[-1] + 1]
        other = self.new if holder is self.old else self.old
        assert other.show("shop.service", "MainPID") == "0"
        other.run("systemctl start shop.service", status=None)
        assert other.show("shop.service", "MainPID") == "0"
