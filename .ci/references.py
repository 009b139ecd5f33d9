"""Writes config/rehome.schema.json and docs/hooks.md from a built rehome's catalogue: `./dev references`."""

import json
import subprocess
import sys
from pathlib import Path

from config_schema import config_schema
from hook_reference import hook_reference

ROOT = Path(__file__).resolve().parent.parent


def main(program: str, destination: Path) -> None:
    catalogue = json.loads(subprocess.check_output([program, "plugin", "catalogue", "--json"]))
    files = {
        "config/rehome.schema.json": json.dumps(config_schema(catalogue), indent=1) + "\n",
        "docs/hooks.md": hook_reference(catalogue, ROOT / "sdk" / "cpp"),
    }
    for name, content in files.items():
        (destination / name).parent.mkdir(exist_ok=True)
        (destination / name).write_text(content)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
