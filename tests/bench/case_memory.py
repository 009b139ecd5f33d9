"""Peak resident memory of each agent with its follower, supervisor and helpers, but not the app."""
from suite import memory_of


def measure(suite):
    suite.live_moves()
    for name, moves in suite.measured.items():
        if name != "large":  # The case `size` has shown that.
            yield from memory_of(name, moves)
