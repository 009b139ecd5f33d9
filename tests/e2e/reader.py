"""Follows a page of the manual, with each box's absolute paths in a folder of its own."""
import getpass
import re
import sys
from pathlib import Path

from harness import REHOME, replace, until
from test_sdk import ROOT, shell

HOST = "shop.example.com"


class Reader:
    def __init__(self, cluster, page, *names):
        self.cluster, self.page = cluster, (ROOT / page).read_text()
        self.lines = [line for block in self.blocks("sh") for line in block.splitlines()]
        self.boxes = [self.bare_box(name) for name in names]
        self.words = {}  # Others that stand for something else here.
        (cluster.root / "shared").mkdir()

    def blocks(self, language):
        return re.findall(rf"```{language}\n(.*?)```", self.page, re.DOTALL)

    def bare_box(self, name):
        """With the programs that the pages name, and no config."""
        box = self.cluster.box(name)
        box.file = box.root / "etc/rehome/rehome.yaml"
        box.file.parent.mkdir(parents=True)
        python, root = f"{sys.executable} -S", self.cluster.root
        programs = {
            "rehome": f'exec {REHOME} --config {box.file} "$@"',
            "shop": f"PORT=${{2#*:}} WITNESS={self.cluster.witness} exec {python} {root}/ledger.py",
            "systemctl": f'exec {python} {Path(__file__).with_name("systemctl.py")} {box.root} "$@"',
        }
        for program, script in programs.items():
            replace(box.root / "bin" / program, f"#!/bin/sh\n{script}\n")
            (box.root / "bin" / program).chmod(0o755)
        return box

    def local(self, box, text):
        places = {"/var/lib/rehome": box.data, "/mnt/shared": self.cluster.root / "shared", "8081": box.port,
                  "/usr/bin/shop": box.root / "bin/shop", "/usr/bin/rehome": box.root / "bin/rehome",
                  "systemctl": box.root / "bin/systemctl", "box: ie-1": f"box: {box.name}",
                  "user: shop": f"user: {getpass.getuser()}",
                  **{top: f"{box.root}{top}" for top in ("/var/lib/", "/etc/", "/srv/")}, **self.words}
        # What has been made local already is left alone.
        pattern = "|".join([re.escape(str(self.cluster.root)) + r"\S*", *map(re.escape, places)])
        return re.sub(pattern, lambda found: str(places.get(found[0], found[0])), text)

    def write(self, path, content):
        for box in self.boxes:
            replace(Path(self.local(box, path)), self.local(box, content))

    def take(self, beginning):
        line = self.lines.pop(0)
        assert line.startswith(beginning), line
        return line

    def give(self, beginning, on=None, status=0):
        """Runs the next line on the boxes that its comment names, or else on the first."""
        command, _, comment = self.take(beginning).partition(" # ")
        named = [box for box in self.boxes if re.match(f"on (both|{box.name})", comment)]
        output = ""
        for box in [on] if on else named or self.boxes[:1]:
            if command.strip() == "systemctl enable --now rehome-agent":
                box.start()
                continue
            script = f"{self.local(box, command)} && given=0 || given=$?; [ $given = {status} ]"
            output += shell(f"PATH={box.root}/bin:$PATH; {script}", box.root)
            if command.startswith("rehome init"):
                box.file.write_text(self.local(box, box.file.read_text()))
        return output

    def await_serving(self, box):
        until(lambda: box.json("move", "status", HOST)["serving"] == "running" and box.serves())

    def is_done(self):
        return self.lines == []
