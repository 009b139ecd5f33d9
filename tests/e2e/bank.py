#!/usr/bin/env python3
"""A small app whose database is not stored the way stock SQLite stores it.

Run as a program, it serves the database $DB on 127.0.0.1:$PORT:
  GET /state       the entries, the sum of all balances and SQLite's integrity verdict, as JSON
  POST /write/N    commits entry N and a transfer between two accounts
  POST /churn      keeps committing transfers between many accounts
  POST /half       writes half a transaction to the database file, and leaves it open
With the argument `state`, it prints that state and exits.

$KIND is one of:
  plain            stock SQLite
  sqlcipher        Debian's SQLCipher
  checksums        each page gets a checksum as it is written, as under SQLite's checksum VFS
  vfs-cipher       each page is encrypted as it is written, as under SQLite3 Multiple Ciphers
  plain-header     the same, except for the first 32 bytes of each page
The last three replace SQLite's system calls, so they change a page after SQLite has checksummed it.

$JOURNAL_MODE and $LOCKING_MODE are SQLite's. With $PER_REQUEST, each transaction has its own connection.
The app dies at SIGTERM with its database open, unless $CLOSES is set.
"""
import contextlib
import ctypes
import hashlib
import http.server
import json
import os
import signal
import struct
import sys
import threading
import time
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_void_p

PAGE = 4096
ACCOUNTS = 1000
RESERVE_BYTES = 38  # SQLITE_FCNTL_RESERVE_BYTES
Transfer = CFUNCTYPE(c_ssize_t, c_int, c_void_p, c_size_t, c_int64)
RowCallback = CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_char_p), c_void_p)


class Vfs(ctypes.Structure):
    _fields_ = [("numbers", c_int * 3), ("pointers", c_void_p * 16),
                ("set_system_call", CFUNCTYPE(c_int, c_void_p, c_char_p, Transfer))]


def with_checksum(page):
    first = second = 0
    for even, odd in struct.iter_unpack("<II", page[:-8]):
        first = (first + even + second) % 2**32
        second = (second + odd + first) % 2**32
    return page[:-8] + struct.pack("<II", first, second)


class Library:
    def __init__(self, kind):
        self.kind = kind
        self.c = ctypes.CDLL("libsqlcipher.so.0" if kind == "sqlcipher" else "libsqlite3.so.0")
        self.c.sqlite3_errmsg.restype = c_char_p
        self.c.sqlite3_vfs_find.restype = POINTER(Vfs)
        plain = 32 if kind == "plain-header" else 0
        self.pad = bytes(plain) + hashlib.shake_128(b"key").digest(PAGE - plain)
        self.calls = {b"pwrite64": Transfer(self.write), b"pread64": Transfer(self.read)}
        if kind not in ("plain", "sqlcipher"):
            vfs = self.c.sqlite3_vfs_find(None)
            for name, call in self.calls.items():
                assert vfs.contents.set_system_call(vfs, name, call) == 0

    def crypt(self, fd, data, offset):
        """Encrypts or decrypts the pages in `data`, and leaves the headers of a WAL or a journal alone."""
        if not os.readlink(f"/proc/self/fd/{fd}").endswith(("-wal", "-journal")):
            start, pad = 0, self.pad[offset % PAGE:][:len(data)]
        elif len(data) in (PAGE, 24 + PAGE):
            start, pad = len(data) - PAGE, self.pad
        else:
            return data
        return data[:start] + (int.from_bytes(data[start:]) ^ int.from_bytes(pad)).to_bytes(len(pad))

    def write(self, fd, buffer, size, offset):
        data = ctypes.string_at(buffer, size)
        if self.kind != "checksums":
            data = self.crypt(fd, data, offset)
        elif size == PAGE and not os.readlink(f"/proc/self/fd/{fd}").endswith("-journal"):
            data = with_checksum(data)
        return os.pwrite(fd, data, offset)

    def read(self, fd, buffer, size, offset):
        data = os.pread(fd, size, offset)
        ctypes.memmove(buffer, data if self.kind == "checksums" else self.crypt(fd, data, offset), len(data))
        return len(data)


class Connection:
    def __init__(self, library):
        self.c, self.handle = library.c, c_void_p()
        assert self.c.sqlite3_open(os.environ["DB"].encode(), ctypes.byref(self.handle)) == 0
        if library.kind == "checksums":
            self.c.sqlite3_file_control(self.handle, b"main", RESERVE_BYTES, ctypes.byref(c_int(8)))
        self.run(f"""PRAGMA key = "x'{'5a' * 32}'"; PRAGMA busy_timeout = 60000; PRAGMA cache_size = 10;
                     PRAGMA locking_mode = {os.environ.get('LOCKING_MODE', 'NORMAL')};
                     PRAGMA journal_mode = {os.environ['JOURNAL_MODE']}""")

    def run(self, sql):
        """Gives the first column of each row."""
        rows = []
        keep = RowCallback(lambda _, count, columns, names: rows.append(columns[0].decode()) or 0)
        if self.c.sqlite3_exec(self.handle, sql.encode(), keep, None, None) != 0:
            raise RuntimeError(self.c.sqlite3_errmsg(self.handle).decode())
        return rows

    def close(self):
        self.c.sqlite3_close(self.handle)


class Bank:
    def __init__(self):
        self.library, self.lock = Library(os.environ["KIND"]), threading.Lock()
        self.kept = None if "PER_REQUEST" in os.environ else Connection(self.library)

    def run(self, sql):
        with self.lock:
            if self.kept:
                return self.kept.run(sql)
            with contextlib.closing(Connection(self.library)) as connection:
                return connection.run(sql)

    def create(self):
        if not self.run("SELECT name FROM sqlite_master"):
            self.run(f"""BEGIN; CREATE TABLE ledger(n INTEGER PRIMARY KEY);
                         CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance, padding);
                         WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {ACCOUNTS})
                         INSERT INTO accounts SELECT i, 0, zeroblob(900) FROM n;
                         COMMIT; PRAGMA wal_checkpoint(TRUNCATE)""")

    def transfer(self, n, spread=ACCOUNTS, also=""):
        self.run(f"""BEGIN IMMEDIATE; {also};
                     UPDATE accounts SET balance = balance + 1 WHERE id % {spread} = {n % spread};
                     UPDATE accounts SET balance = balance - 1 WHERE id % {spread} = {(n + 57) % spread};
                     COMMIT""")

    def churn(self):
        for n in range(10**6):
            self.transfer(n, spread=100)
            time.sleep(0.003)

    def state(self):
        total, credit = self.run("SELECT sum(balance) FROM accounts;"
                                 "SELECT sum(max(balance, 0)) FROM accounts")
        return {"entries": [int(n) for n in self.run("SELECT n FROM ledger")], "total": int(total),
                "credit": int(credit), "integrity": self.run("PRAGMA integrity_check")}


def serve(bank):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(bank.state()).encode() if self.path == "/state" else b""
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            if self.path == "/churn":
                threading.Thread(target=bank.churn, daemon=True).start()
            elif self.path == "/half":
                bank.run("BEGIN; UPDATE accounts SET balance = balance + 1")
            else:
                n = int(self.path.rsplit("/", 1)[1])
                bank.transfer(n, also=f"INSERT OR IGNORE INTO ledger VALUES({n})")
            self.do_GET()

        def log_message(self, *_):
            pass

    def close_and_exit(*_):
        bank.kept.close()
        os._exit(0)

    bank.create()
    signal.signal(signal.SIGTERM, close_and_exit if "CLOSES" in os.environ else signal.SIG_DFL)
    http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


if __name__ == "__main__":
    if sys.argv[1:] == ["state"]:
        print(json.dumps(Bank().state()))
    else:
        serve(Bank())
