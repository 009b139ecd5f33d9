"""The suites that store-dir passes, on real S3 servers."""
import contextlib

import pytest

from s3_servers import KEYS, SeaweedFS
from verifying import STORE_CASES, cases_with


def passed_on(bench, server, bucket, *options):
    """Gives each case that passed, with its note."""
    bench.environment.update({f"AWS_{name.upper()}": value for name, value in KEYS.items()})
    report = bench.verify("store-s3", "--store", server.url(bucket), *options)
    assert server.keys(bucket) == []
    return cases_with("passed", report)


def test_minio_passes_the_store_suite(bench, minio):
    passed = passed_on(bench, minio, minio.new_bucket("suite"), "--case", "store", "--thorough")
    # A note would say that something optional is missing.
    assert {case: passed.get(case) for case in STORE_CASES} == dict.fromkeys(STORE_CASES, "")


@pytest.mark.thorough
def test_minio_passes_the_moves(bench, minio):
    passed = passed_on(bench, minio, minio.new_bucket("moves"), "--case", "moves")
    assert len([case for case in passed if case.startswith("moves-")]) == 4


@pytest.mark.long
@pytest.mark.thorough
def test_seaweedfs_passes_the_store_suite_but_for_the_races_which_take_it_minutes(bench):
    with contextlib.closing(SeaweedFS()) as server:
        for case in set(STORE_CASES) - {"store-races"}:
            assert passed_on(bench, server, "ready", "--case", case, "--thorough")[case] == ""
