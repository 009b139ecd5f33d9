"""The client that every method is measured with."""
import time

import ledger
from harness import until


class Client(ledger.Load):
    """Writes about 100 times a second within a `with`, and tries again 2 ms after a refusal."""
    def __init__(self, ports, first=1):
        super().__init__(ports, first=first, retry=0.002, seconds=24 * 3600)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def await_writes(self, port, count):
        """Until `port` has taken so many more."""
        before = len(self.acked)
        until(lambda: sum(by == port for _, _, by in self.acked[before:]) >= count, f"writes on port {port}")

    def handovers_ms(self):
        """Each gap between a write on one port and the next write on another."""
        pairs = zip(self.acked, self.acked[1:])
        return [1000 * (then - at) for (_, at, old), (_, then, new) in pairs if old != new]

    def first_write_on(self, port):
        """By the wall clock."""
        return next(at for _, at, by in self.acked if by == port) + time.time() - time.monotonic()

    def rate_between(self, begin, end):
        """Writes a second, between two times of the wall clock."""
        offset = time.time() - time.monotonic()
        return sum(begin <= at + offset < end for _, at, _ in self.acked) / (end - begin)

    def check_held_by(self, directory):
        lost = self.lost(directory)
        assert not lost, f"{len(lost)} acknowledged writes were lost, from entry {lost[0]} on"
