"""What preparing costs the app, from the move's start until its cut."""
from rows import Row


def measure(suite):
    moves = suite.live_moves()
    before = Row("Writes before the move", [move.rate_before for move in moves], "/s")
    yield before
    preparing = Row("Writes while preparing", [move.rate_preparing for move in moves], "/s")
    yield preparing.at_least_times(0.8, before.median, "the rate before")
