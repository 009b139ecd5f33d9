"""Real S3 servers on the loopback, and just enough of a client to set them up and look inside."""
import contextlib
import hashlib
import hmac
import http.client
import os
import re
import secrets
import shutil
import ssl
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from harness import Ports, until

KEYS = {"access_key_id": "testkey", "secret_access_key": "testsecret123"}
REGION = "eu-test-1"


def program(name, package):
    found = shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("REHOME_TEST_NEEDS_S3") else pytest.skip)(
            f"{name} is not in PATH; put it there, or install micromamba, with which `./dev test` gets "
            f"conda-forge's {package}")
    return found


class Server:
    """It has the bucket `ready`. Unless `on_disk`, its files are in memory if they fit: syncs are slow."""
    region, ca_file = "us-east-1", None

    def __init__(self, on_disk=False):
        has_room = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 << 30
        parent = "/dev/shm" if has_room and not on_disk else None
        self.root = Path(tempfile.mkdtemp(prefix="rehome-s3-", dir=parent))
        self.ports = Ports()
        self.port = self.ports.take()

    def start(self, command, **environment):
        with open(self.root / "log", "w") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *map(str, command)], cwd=self.root, stdout=log, stderr=log,
                stdin=subprocess.DEVNULL, env={"PATH": os.environ["PATH"], "HOME": self.root, **environment})
        until(self.takes_writes, "the S3 server")

    def takes_writes(self):
        assert self.process.poll() is None, (self.root / "log").read_text()
        with contextlib.suppress(OSError, http.client.HTTPException):
            self.ask("PUT", "/ready")
            return self.ask("PUT", "/ready/object", body=b"x")[0] == 200

    def close(self):
        self.process.kill()
        self.process.wait()
        self.ports.release()
        shutil.rmtree(self.root)

    def endpoint(self, host="127.0.0.1", port=None):
        return f"{'https' if self.ca_file else 'http'}://{host}:{port or self.port}"

    def url(self, bucket, region=None, **where):
        return f"s3://{bucket}/rehome?endpoint={self.endpoint(**where)}&region={region or self.region}"

    def ask(self, method, path, query=(), body=b"", headers=(), service="s3"):
        """A signed request's status and body."""
        stamp, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
        headers = dict(sorted({"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": digest,
                               "x-amz-date": stamp, **dict(headers)}.items()))
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(dict(query).items()))
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        canonical = "\n".join([method, path, query, lines, ";".join(headers), digest])
        scope = f"{stamp[:8]}/{self.region}/{service}/aws4_request"
        message = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        key = f"AWS4{KEYS['secret_access_key']}".encode()
        for part in [*scope.split("/"), message]:
            key = hmac.digest(key, part.encode(), "sha256")
        headers["authorization"] = (f"AWS4-HMAC-SHA256 Credential={KEYS['access_key_id']}/{scope}, "
                                    f"SignedHeaders={';'.join(headers)}, Signature={key.hex()}")
        with contextlib.closing(self.connection()) as connection:
            connection.request(method, f"{path}?{query}".rstrip("?"), body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def connection(self):
        if not self.ca_file:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60,
                                           context=ssl.create_default_context(cafile=self.ca_file))

    def must(self, *request, **more):
        status, body = self.ask(*request, **more)
        assert status == 200, body
        return body

    def new_bucket(self, word):
        bucket = f"{word}-{secrets.token_hex(4)}"
        self.must("PUT", f"/{bucket}")
        return bucket

    def keys(self, bucket, prefix=""):
        """The first thousand below `prefix` in the store at `url(bucket)`."""
        page = self.must("GET", f"/{bucket}", {"list-type": "2", "prefix": f"rehome/{prefix}"})
        keys = ElementTree.fromstring(page).iterfind(".//{*}Key")
        return [key.text.removeprefix("rehome/") for key in keys]

    def stored_bytes(self, bucket, prefix=""):
        """Of all objects below `prefix` in the store at `url(bucket)`."""
        total, query = 0, {"list-type": "2", "prefix": f"rehome/{prefix}"}
        while True:
            page = ElementTree.fromstring(self.must("GET", f"/{bucket}", query))
            total += sum(int(size.text) for size in page.iterfind(".//{*}Size"))
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")
            if not query["continuation-token"]:
                return total


class MinIO(Server):
    """Under TLS its certificate is for 127.0.0.1 and *.s3.localhost, from an authority of its own."""
    region = REGION

    def __init__(self, tls=False, on_disk=False):
        minio = program("minio", "minio-server")
        super().__init__(on_disk)
        (self.root / "certs").mkdir()
        if tls:
            self.make_certificates()
        self.start([minio, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "--certs-dir", "certs",
                    self.root / "data"],
                   MINIO_ROOT_USER=KEYS["access_key_id"], MINIO_ROOT_PASSWORD=KEYS["secret_access_key"],
                   MINIO_SITE_REGION=self.region, MINIO_DOMAIN="s3.localhost", MINIO_UPDATE="off",
                   MINIO_BROWSER="off", MINIO_CALLHOME_ENABLE="off")

    def make_certificates(self):
        def certify(options):
            command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc {options}"
            subprocess.run(command.split(), cwd=self.root, check=True, capture_output=True)

        certify("-subj /CN=authority -keyout ca.key -out ca.pem")
        certify("-subj /CN=server -keyout certs/private.key -out certs/public.crt -CA ca.pem -CAkey ca.key "
                "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:*.s3.localhost")
        self.ca_file = self.root / "ca.pem"


class SeaweedFS(Server):
    def __init__(self):
        weed = program("weed", "seaweedfs")
        super().__init__()
        ports = [f"-{part}.port{kind}={self.ports.take()}" for part in ("master", "volume", "filer")
                 for kind in ("", ".grpc")]
        self.start([weed, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", *ports,
                    "-master.telemetry=false", "-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0",
                    f"-s3.port.grpc={self.ports.take()}", "-filer.localSocket=filer.sock",
                    "-s3.localSocket=s3.sock", "-master.volumeSizeLimitMB=1024", "-volume.max=100"],
                   AWS_ACCESS_KEY_ID=KEYS["access_key_id"], AWS_SECRET_ACCESS_KEY=KEYS["secret_access_key"],
                   AWS_EC2_METADATA_DISABLED="true")
        # The second write after a start can take 20 s, which store-s3 would count as a stall.
        self.must("PUT", "/ready/another", body=b"x")

    def close(self):
        for path in re.findall(r"Unix socket (/\S+-grpc-\d+\.sock)", (self.root / "log").read_text()):
            Path(path).unlink(missing_ok=True)
        super().close()
