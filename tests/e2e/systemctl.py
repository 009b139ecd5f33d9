"""What the manual asks of systemctl, for one service: systemctl.py BOX_ROOT WORD..."""
import re
import subprocess
import sys
from pathlib import Path

root, verb, *words = sys.argv[1:]
drop_in = Path(root, "etc/systemd/system/shop.service.d/rehome.conf")
loaded = Path(root, "loaded.conf")


def manage(what):
    manager = [sys.executable, "-S", Path(__file__).with_name("manager.py")]
    subprocess.run([*manager, root, what, "shop.example.com", Path(root, "var/lib/shop")], check=True)


def conditions():
    return re.findall(r"^ExecCondition=\+?(.*)", loaded.read_text(), re.MULTILINE) if loaded.exists() else []


if verb == "daemon-reload":
    loaded.write_text(drop_in.read_text())
elif words[-1] != "shop.service":
    sys.exit(f"there is no unit {words[-1]}")
elif words[:-1] == ["--property=ExecCondition"]:
    print(*(f"ExecCondition={{ argv[]={each} ; }}" for each in conditions()))
elif words[:-1] == ["--property=MainPID", "--value"]:
    manage("status")
elif verb == "stop" or all(subprocess.run(each.split()).returncode == 0 for each in conditions()):
    manage(verb)
