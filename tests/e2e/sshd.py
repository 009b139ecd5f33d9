"""A real OpenSSH server on 127.0.0.1 for this user, with keys and a client config of its own."""
import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path

from edges import is_listening
from harness import REHOME, until

PROGRAM = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")


def descendants(pid):
    children = [int(word) for task in Path(f"/proc/{pid}/task").glob("*") for word in read_children(task)]
    return [each for child in children for each in (child, *descendants(child))]


def read_children(task):
    try:
        return (task / "children").read_text().split()
    except OSError:
        return []


class Sshd:
    """Its name in the client's config is `server`. `options` are those of the key in authorized_keys."""
    def __init__(self, cluster, options=""):
        self.root, self.port = cluster.root / "sshd", cluster.free_port()
        self.root.mkdir()
        for name in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.root / name],
                           check=True)
        self.authorize(options)
        (self.root / "known_hosts").write_text("server " + (self.root / "host.pub").read_text())
        (self.root / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.root}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.root}/authorized_keys\nPasswordAuthentication no\nMaxStartups 100\n"
            f"SetEnv HOME={self.root}\n")
        self.client_config = self.root / "ssh_config"
        self.reach_at(self.port)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        with open(self.root / "log", "w") as log:
            self.process = cluster.own(
                subprocess.Popen([PROGRAM, "-D", "-e", "-f", self.root / "sshd_config"],
                                 stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        until(lambda: is_listening(self.port))

    def authorize(self, options):
        (self.root / "authorized_keys").write_text(f"{options} {(self.root / 'user.pub').read_text()}")

    def reach_at(self, port):
        self.client_config.write_text(
            f"Host server\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias server\nIdentityAgent none\n"
            f"IdentityFile {self.root}/user\nUserKnownHostsFile {self.root}/known_hosts\n")

    def command(self):
        return ["ssh", "-F", str(self.client_config)]

    def plugin_config(self):
        return {"command": self.command(), "remote_program": str(REHOME)}

    def plugins(self):
        return {"store-ssh": {"library": "store-ssh", "config": self.plugin_config()}}

    def url(self, directory):
        return f"ssh://{getpass.getuser()}@server{directory}"

    def logins(self):
        return (self.root / "log").read_text().count("Accepted publickey")

    def cut(self):
        """Kills every session, and the store servers in them."""
        for pid in descendants(self.process.pid):
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
