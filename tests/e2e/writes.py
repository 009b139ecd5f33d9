"""Clients for a proxy in front of the ledger."""
import http.client
import itertools
import threading
import time

import ledger
from harness import HOST, until


class Writes:
    """Clients that write to the ledger and never retry, from `with` to its end or for at most `seconds`.

    They take turns among `proxies`, which need a method `connect`.
    Every other one keeps its connection alive; each request has a body.
    """
    def __init__(self, proxies, host=HOST, clients=4, rate=100, seconds=1800, keep_alive=True):
        self.host, self.interval, self.until = host, clients / rate, time.monotonic() + seconds
        self.acked = []  # (entry, time, seconds that it took)
        self.failures = []  # (entry, a status or an exception)
        self.entries = itertools.count(1000)
        self.clients = [
            threading.Thread(target=self.run, daemon=True,
                             args=(proxies[i // 2 % len(proxies)], keep_alive and i % 2 == 0))
            for i in range(clients)
        ]

    def __enter__(self):
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, failed, *_):
        self.until = 0
        # After a failure, requests may be held until the proxy ends.
        for client in [] if failed else self.clients:
            client.join()

    def run(self, proxy, keeps_alive):
        connection = proxy.connect()
        while time.monotonic() < self.until:
            if not (self.write(connection, next(self.entries)) and keeps_alive):
                connection.close()
            time.sleep(self.interval)
        connection.close()

    def write(self, connection, n):
        began = time.monotonic()
        try:
            connection.request("POST", f"/write/{n}", f"entry={n}".encode(), {"Host": self.host})
            response = connection.getresponse()
            response.read()
            outcome = response.status
        except (OSError, http.client.HTTPException) as error:
            outcome = repr(error)
        if outcome == 200:
            self.acked.append((n, time.monotonic(), time.monotonic() - began))
        else:
            self.failures.append((n, outcome))
        return outcome == 200

    def await_more(self, count=20):
        """Returns once that many more writes are acknowledged, or one has failed."""
        goal = len(self.acked) + count
        until(lambda: len(self.acked) >= goal or self.failures, "more writes")

    def pause(self):
        """The longest that an acknowledged write took, in seconds."""
        return max(took for _, _, took in self.acked)

    def lost(self, directory):
        """The acknowledged entries that `directory` does not hold."""
        return ledger.Load.lost(self, directory)
