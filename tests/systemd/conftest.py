"""`./dev test --all` makes the Debian root and the package, and names them in the environment."""
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from machines import Site


@pytest.fixture(scope="session")
def image():
    """A Debian root on which the package is installed."""
    root, package = os.environ.get("REHOME_TEST_DEBIAN"), os.environ.get("REHOME_TEST_PACKAGE")
    if not root or not package:
        pytest.skip("run these through ./dev test --all")
    with tempfile.TemporaryDirectory(prefix="rehome-image-") as folder:
        copy = Path(folder, "root")
        subprocess.run(["cp", "--archive", "--reflink=auto", root, copy], check=True)
        shutil.copy(package, copy / "rehome.deb")
        subprocess.run(["chroot", copy, "dpkg", "--install", "/rehome.deb"], check=True)
        yield copy


@pytest.fixture
def site(image):
    with contextlib.closing(Site(image)) as made:
        yield made


@pytest.fixture
def bare_site():
    """Its machines have never seen rehome."""
    if "REHOME_TEST_DEBIAN" not in os.environ:
        pytest.skip("run these through ./dev test --all")
    with contextlib.closing(Site(os.environ["REHOME_TEST_DEBIAN"])) as made:
        yield made
