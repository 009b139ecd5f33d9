"""A whole encrypted copy through a bucket without rehome: tar, zstd, age and rclone."""
import contextlib
import os
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

from s3_servers import KEYS

PROGRAMS = ["tar", "zstd", "age", "age-keygen", "rclone"]
WARM = 'age-keygen -o key.txt 2>/dev/null; touch rclone.conf; mkdir b; tar -C "$FROM" -c . | cat >/dev/null'
COPY = """
tar -C "$FROM" -c . | zstd -q -T2 | age -e -i key.txt | rclone rcat "$OBJECT"
rclone cat "$OBJECT" | age -d -i key.txt | zstd -q -d | tar -C b -x
sync -f b
"""


def environment(server, root):
    remote = {"type": "s3", "provider": "Minio", "endpoint": server.endpoint(), "region": server.region,
              "env_auth": "false", "no_check_bucket": "true", **KEYS}
    return {"PATH": os.environ["PATH"], "HOME": root, "RCLONE_CONFIG": f"{root}/rclone.conf",
            "RCLONE_LOG_LEVEL": "ERROR", "AWS_EC2_METADATA_DISABLED": "true",
            **{f"RCLONE_CONFIG_BENCH_{name.upper()}": value for name, value in remote.items()}}


def quick_check(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA quick_check").fetchall() == [("ok", )]


def pipeline(workload, server):
    """The seconds until the copy is synced and checked, and the bytes that it stored."""
    bucket = server.new_bucket("pipeline")
    with tempfile.TemporaryDirectory(prefix="rehome-bench-") as root:
        def sh(script):
            own = {"FROM": workload, "OBJECT": f"bench:{bucket}/rehome/copy"}
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=root, check=True,
                           stdin=subprocess.DEVNULL, env={**environment(server, root), **own})

        sh(WARM)
        os.sync()
        began = time.monotonic()
        sh(COPY)
        quick_check(Path(root, "b/app.db"))
        return time.monotonic() - began, server.stored_bytes(bucket)
