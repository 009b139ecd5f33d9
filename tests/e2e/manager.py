"""A service manager in miniature, with systemd's ways: manager.py BOX_ROOT VERB HOST DIR.

`start` asks `rehome guard` first if there is a file BOX_ROOT/guarded, and starts nothing if that refuses.
With a file BOX_ROOT/contained, the app has mounts of its own, and knows its directory as BOX_ROOT/inside.
With a file BOX_ROOT/user, it runs as the uid in that file.
"""
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

root, verb, host, directory = Path(sys.argv[1]), *sys.argv[2:]
pid_file = root / "service.pid"


def pid():
    try:
        number = int(pid_file.read_text())
        return number if b"ledger.py" in Path(f"/proc/{number}/cmdline").read_bytes() else 0
    except OSError:
        return 0


def start():
    guard = root / "guarded"
    if pid() or (guard.exists() and subprocess.run([*guard.read_text().split(), host]).returncode):
        return
    launch = root / "data" / "run" / host / "launch.env"
    lines = (root / "unit.env").read_text() + (launch.read_text() if launch.exists() else "")
    command = ["/usr/bin/python3", "-S", root.parent / "ledger.py"]
    if (root / "contained").exists():
        inside = root / "inside"
        command = ["unshare", "--mount", "sh", "-c",
                   f'mount --bind . {inside} && cd {inside} && exec "$@"', "sh", *command]
    if (root / "user").exists():
        uid = (root / "user").read_text()
        command = ["setpriv", "--reuid", uid, "--regid", uid, "--clear-groups", *command]
    app = subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                           stderr=subprocess.DEVNULL, start_new_session=True,
                           env=dict(word.split("=", 1) for word in shlex.split(lines)))
    pid_file.write_text(str(app.pid))


def stop():
    if pid():
        os.kill(pid(), signal.SIGTERM)
    while pid():
        time.sleep(0.005)


if verb == "status":
    print(pid())
elif verb == "is-active":
    sys.exit(0 if pid() else 3)
else:
    {"start": start, "stop": stop}[verb]()
