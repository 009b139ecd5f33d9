"""Two machines that share nothing but SSH. Only the old one has rehome, and it runs fossil behind Caddy."""
import json
import os
import re
import shutil
from pathlib import Path

from harness import until

NEW = "root@new.example.com"
WIKI_UNIT = """[Service]
User=wiki
EnvironmentFile=/etc/default/wiki
WorkingDirectory=/srv/wiki
ExecStartPre=/bin/sh -c "! test -e /etc/wiki-is-broken"
ExecStart=/usr/bin/fossil server wiki.fossil --port 127.0.0.1:8081
[Install]
WantedBy=multi-user.target
"""
CADDYFILE = "{\nadmin off\n}\nhttp://:80 {\nreverse_proxy 127.0.0.1:8081\n}\n"
# It never retries. A page's name goes to one of two files.
CLIENT = r"""
curl -s -c /root/cookies -d 'u=me&p=secret' http://127.0.0.1/login >/dev/null
page=0
while [ ! -e /root/enough ]; do
  page=$((page + 1))
  if curl -s -m 60 -b /root/cookies -e http://127.0.0.1/ \
    -d "page=Page$page&content=$page&isnew=1&mimetype=text/plain" \
    http://127.0.0.1/wikiajax/save | grep -qF "\"Page$page\""; then file=acknowledged; else file=failed; fi
  echo "Page$page" >>/root/$file
  sleep 0.02
done
"""


def readme_command():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    return re.search(r"(?m)^rehome migrate .*?(?= *#|$)", readme)[0].replace("shop.service", "wiki.service")


def joined_by_ssh(site):
    """The old machine has rehome, and its root can log in to the new one, as a user would have arranged."""
    old, new = site.cabled("old-1", "new-1")
    old.write("/etc/hosts", "127.0.0.1 localhost\n10.99.0.2 new.example.com\n")
    for machine in (old, new):
        machine.write("/etc/hostname", machine.name + "\n")
        machine.boot().run(
            "rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key;"
            "systemctl --quiet enable --now ssh")
    shutil.copy(os.environ["REHOME_TEST_PACKAGE"], old.path("/rehome.deb"))
    old.run("dpkg --install /rehome.deb; mkdir -p /root/.ssh;"
            "ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519")
    new.write("/root/.ssh/authorized_keys", old.path("/root/.ssh/id_ed25519.pub").read_text())
    old.write("/root/.ssh/known_hosts",
              "new.example.com " + new.path("/etc/ssh/ssh_host_ed25519_key.pub").read_text())
    return old, new


class Wiki:
    def __init__(self, site):
        self.old, self.new = joined_by_ssh(site)
        self.old.write("/etc/systemd/system/wiki.service", WIKI_UNIT)
        self.old.write("/etc/default/wiki", "FOSSIL_HOME=/srv/wiki\n")
        self.old.write("/etc/caddy/Caddyfile", CADDYFILE)
        self.old.write("/root/client.sh", CLIENT)
        self.old.run("""useradd --system --home-dir /srv/wiki wiki; mkdir /srv/wiki; cd /srv/wiki
            export USER=me FOSSIL_HOME=/tmp; fossil init --admin-user me wiki.fossil
            fossil rebuild --wal wiki.fossil
            fossil user password me secret -R wiki.fossil; chown -R wiki: /srv/wiki
            chown root:wiki /etc/default/wiki; chmod 640 /etc/default/wiki
            touch /root/acknowledged /root/failed
            systemctl daemon-reload; systemctl --quiet enable --now wiki caddy""")
        until(lambda: self.old.run("curl -sf 127.0.0.1/home", status=None).returncode == 0)

    def start_writing(self):
        self.old.run("systemd-run --unit=client sh /root/client.sh")
        self.await_writes()

    def stop_writing(self):
        self.old.write("/root/enough", "")
        until(lambda: self.old.show("client", "MainPID") == "0")

    def lines(self, name):
        return self.old.path(f"/root/{name}").read_text().split()

    def await_writes(self, count=5):
        goal = len(self.lines("acknowledged")) + count
        until(lambda: len(self.lines("acknowledged")) >= goal, "more writes")

    def lost_on(self, machine):
        page = until(lambda: machine.run("curl -sf 127.0.0.1:8081/wcontent", status=None).stdout, "the wiki")
        return set(self.lines("acknowledged")) - set(re.findall(r"Page\d+", page))

    def migrate(self, options="--yes", status=0):
        return self.old.run(f"{readme_command()} {options}", status)

    def record(self):
        path = self.new.path("/var/lib/rehome-store/records/wiki.json")
        return json.loads(path.read_text()) if path.exists() else {
            "move": None, "holder": None, "history": []}

    def state(self):
        return (self.record()["move"] or {"state": "none"})["state"]
