"""What each further file adds to the pause. The files' bytes and the database stay the same."""
from rows import Row
from suite import handover_of, pause_of
from workload_cache import FACTOR


def measure(suite):
    files = suite.workloads.files
    few = pause_of(f"Pause with {files:,} files", suite.live_moves())
    yield few
    for layout, workload in [("nested", "many-files"), ("in one directory", "flat-files")]:
        moves = suite.live_moves(workload)
        many = pause_of(f"Pause with {FACTOR * files:,} files, {layout}", moves)
        yield from (many, handover_of(moves))
        each = [1000 * (pause - few.median) / ((FACTOR - 1) * files) for pause in many.samples]
        yield Row(f"Pause for each added file, {layout}", each, "us").at_most(3)
