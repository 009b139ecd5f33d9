"""Boxes that boot systemd as PID 1, in systemd-nspawn containers that reach at most each other."""
import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE, until

SHARED = "/mnt/shared"  # The same folder in every machine.
# Each of these that exists: a host has either the unified hierarchy alone, or both of the others.
CGROUP_TOPS = [Path("/sys/fs/cgroup", name) for name in ("", "unified", "systemd")]


def children_of(pid):
    with contextlib.suppress(OSError):
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def runs_systemd(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text() == "systemd\n"


class Machine:
    """Its disk is an overlay on the image, and outlasts a reboot."""
    def __init__(self, site, name):
        self.name, self.shared = name, site.shared
        self.home = site.root / name
        self.disk = self.home / "disk"
        self.cgroups = [top / f"{site.root.name}-{name}" for top in CGROUP_TOPS
                        if (top / "cgroup.procs").exists()]
        self.container = self.init = self.network = None
        for folder in ("disk", "upper", "work"):
            (self.home / folder).mkdir(parents=True)
        layers = f"lowerdir={site.image},upperdir={self.home}/upper,workdir={self.home}/work"
        subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", self.disk], check=True)
        self.write("/etc/machine-id", os.urandom(16).hex() + "\n")

    def path(self, inside):
        return self.disk / inside.lstrip("/")

    def write(self, inside, content):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(content)

    def boot(self):
        nspawn = shlex.join([
            "systemd-nspawn", "--quiet", "--boot", f"--directory={self.disk}", f"--machine={self.name}",
            *([f"--network-namespace-path={self.network}"] if self.network else
              ["--private-network", f"--bind={self.shared}:{SHARED}"]),
            "--register=no", "--keep-unit", f"--hostname={self.name}", "--system-call-filter=bpf pidfd_getfd",
            "--capability=CAP_NET_ADMIN",
            "--link-journal=no", "--resolv-conf=off", "--timezone=off", "--console=passive"])
        # With a cgroup and a /run of its own, it needs no systemd on the host.
        steps = [f"mkdir {group} && echo $$ >{group}/cgroup.procs" for group in self.cgroups]
        script = " && ".join([*steps, "mount -t tmpfs tmpfs /run", f"exec {nspawn}"])
        variables = {**os.environ, "SYSTEMD_NSPAWN_LOCK": "0", "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
        self.container = subprocess.Popen(["unshare", "--mount", "sh", "-c", script], env=variables,
                                          stdin=subprocess.DEVNULL)

        def init():
            assert self.container.poll() is None, "systemd-nspawn has ended"
            return next(filter(runs_systemd, children_of(self.container.pid)), None)

        self.init = until(init)
        until(lambda: self.run("systemctl is-active basic.target", status=None).returncode == 0)
        return self

    def await_boot(self):
        """Until every unit that starts at boot has started, failed or been skipped."""
        self.run("systemctl is-system-running --wait", status=None)

    def power_off(self, cut=False):
        """A cut kills every process at once. Unlike a real one, it loses nothing that was not synced."""
        os.kill(self.init, signal.SIGKILL if cut else signal.SIGRTMIN + 4)
        self.container.wait(PATIENCE)
        self.container = self.init = None
        self.remove_cgroups()

    def reboot(self, cut=False):
        self.power_off(cut)
        self.boot().await_boot()

    def run(self, script, status=0):
        enter = ["nsenter", f"--target={self.init}", "--all", "--root", "--wd"]
        done = subprocess.run([*enter, "/bin/sh", "-ec", script], capture_output=True, text=True,
                              env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME":
                                   "/root"}, stdin=subprocess.DEVNULL, timeout=PATIENCE)
        assert status in (None, done.returncode), f"{script}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def rehome(self, words, status=0):
        return json.loads(self.run(f"rehome --json {words}", status).stdout)

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property={name} {unit}").stdout.strip()

    def remove_cgroups(self):
        def is_removed(folder):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
            return not os.path.exists(folder)

        for group in self.cgroups:
            for folder, _, _ in os.walk(group, topdown=False):
                until(lambda: is_removed(folder))

    def close(self):
        if self.init:
            log = self.run("journalctl -n 80 -o short-precise -u 'rehome*' -u 'shop*' -u 'wiki*'",
                           status=None)
            print(f"--- the journal of {self.name}\n{log.stdout}")
            self.power_off(cut=True)
        elif self.container:
            self.container.kill()
            self.container.wait()
        self.remove_cgroups()
        subprocess.run(["umount", self.disk, *([self.network] if self.network else [])], check=True)


class Site:
    """Machines that share one folder."""
    def __init__(self, image):
        self.image = image
        self.root = Path(tempfile.mkdtemp(prefix="rehome-systemd-"))
        self.shared = self.root / "shared"
        self.shared.mkdir()
        self.machines = []

    def machine(self, name):
        self.machines.append(Machine(self, name))
        return self.machines[-1]

    def cabled(self, *names):
        """Two machines at 10.99.0.1 and 10.99.0.2, which can reach only each other and share no folder."""
        pair = [self.machine(name) for name in names]
        for machine in pair:
            (machine.home / "network").touch()
            subprocess.run(["unshare", f"--net={machine.home}/network", "ip", "link", "set", "lo", "up"],
                           check=True)
            machine.network = machine.home / "network"
        steps = [f"ip link add name eth0 type veth peer name eth0 netns {pair[1].network}; ", ""]
        for number, (machine, first) in enumerate(zip(pair, steps), start=1):
            script = f"{first}ip address add 10.99.0.{number}/24 dev eth0; ip link set eth0 up"
            subprocess.run(["nsenter", f"--net={machine.network}", "sh", "-ec", script], check=True)
        return pair

    def close(self):
        with contextlib.ExitStack() as stack:
            for machine in self.machines:
                stack.callback(machine.close)
        shutil.rmtree(self.root)
