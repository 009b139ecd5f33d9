"""Joins sources into one, since clang-tidy spends most of its time on the headers that they share."""

import bisect
import json
import re
from pathlib import Path

# A macro's end makes readability-duplicate-include forget what it has seen.
SEAM = "#undef REHOME_NEXT_SOURCE\n"


class Batch:
    """The joined text stands in for the first file, so that the same settings apply to it."""

    def __init__(self, files: list[Path], scratch: Path) -> None:
        self.files = files
        self.first_lines: list[int] = []
        text = ""
        for file in files:
            self.first_lines.append(text.count("\n") + 1)
            text += file.read_text() + SEAM
        joined = scratch / "joined.cpp"
        joined.write_text(text)
        self.overlay = scratch / "overlay.json"
        stand_in = {"type": "file", "name": str(files[0]), "external-contents": str(joined)}
        self.overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]}))

    def suspects(self, output: str) -> set[Path]:
        """The files that a failure's output blames: all of them, unless it is clear which."""
        places = re.findall(r"^(.+?):(\d+):\d+: (?:error|warning): ", output, re.MULTILINE)
        if not places or "fatal" in output or any(Path(name) != self.files[0] for name, _ in places):
            return set(self.files)
        return {self.files[bisect.bisect(self.first_lines, int(line)) - 1] for _, line in places}
