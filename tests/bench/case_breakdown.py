"""The pause in consecutive parts, from the traces of both boxes."""
from pair import through_directory
from round_trips import first_call, traced_calls
from rows import Row
from suite import handover_of

PARTS = ["Stop and proof: the source role", "The sealer role", "Swap to landing, until the target's call",
         "The landing call", "Swap to probing, until runtime.start", "runtime.start", "runtime.probe"]


def ending_after(calls, call):
    return calls[calls.index(call) + 1:]


def boundaries(source, target, since):
    """The times between the parts. What lies between two calls counts towards the later."""
    sent, received = traced_calls(source, since), traced_calls(target, since)
    stopping = first_call(ending_after(sent, first_call(sent, "runtime.stop")), "source")
    sealing = first_call(ending_after(sent, stopping), "sealer")
    start = first_call(received, "runtime.start")
    landing = first_call(reversed(received[:received.index(start)]), "landing")
    probe = first_call(ending_after(received, start), "runtime.probe")
    return [stopping.begin, stopping.end, sealing.end, landing.begin, landing.end, start.begin, start.end,
            probe.end]


def measure(suite):
    moves, runs = [], []
    with through_directory(suite.workloads.get("reference"), trace=True) as pair:
        for _ in range(suite.runs):
            source, target = pair.source, pair.target
            moves.append(pair.measure())
            runs.append(boundaries(source, target, pair.time_of("preparing")))
    for i, part in enumerate(PARTS):
        yield Row(part, [1000 * (times[i + 1] - times[i]) for times in runs], "ms")
    yield Row("All parts", [1000 * (times[-1] - times[0]) for times in runs], "ms")
    yield handover_of(moves)
