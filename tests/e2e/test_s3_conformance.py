"""The suite that store-dir passes, on real S3 servers."""
import contextlib
import subprocess

import pytest

from harness import BUILD
from s3_servers import KEYS, SeaweedFS


def run_suite(server, *options):
    environment = {"REHOME_TEST_BUCKET": "ready",
                   "REHOME_TEST_ENDPOINT": f"{server.endpoint()}&region={server.region}",
                   **{f"AWS_{name.upper()}": value for name, value in KEYS.items()}}
    done = subprocess.run([BUILD / "tests/plugins/stores/store-s3/store_s3_conformance", *options],
                          env=environment, capture_output=True, text=True, timeout=600)
    print(done.stdout, done.stderr)
    assert done.returncode == 0 and "AListingOf2500Keys" in done.stdout


def test_minio_passes_the_store_suite(minio):
    run_suite(minio)


@pytest.mark.long
@pytest.mark.thorough
def test_seaweedfs_passes_the_store_suite_but_for_contention_which_takes_it_minutes():
    with contextlib.closing(SeaweedFS()) as server:
        run_suite(server, "--gtest_filter=-*LoseNoIncrement*")
