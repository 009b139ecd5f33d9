"""What the cases share: the options, the workloads, and the live moves that have been measured."""
from pair import through_directory
from rows import Row
from workload_cache import WorkloadCache


def pause_of(label, moves):
    return Row(label, [move.pause_ms for move in moves], "ms")


def handover_of(moves):
    """Where this is less than the pause, the app's longest stall was not the cut."""
    return Row("  the gap at the handover alone", [move.handover_ms for move in moves], "ms")


def memory_of(label, moves):
    """The target holds for the worst run."""
    yield Row(f"Memory of the source, {label}", [move.source_mib for move in moves], "MiB").at_most(128, max)
    yield Row(f"Memory of the target, {label}", [move.target_mib for move in moves], "MiB").at_most(128, max)


class Suite:
    def __init__(self, runs, quick):
        self.runs, self.quick, self.workloads = runs, quick, WorkloadCache(quick)
        self.measured = {}  # Lists of moves, by a name for what was moved and how.

    def live_moves(self, workload="reference"):
        """Through a directory store. They are measured for the first case that asks."""
        if workload not in self.measured:
            with through_directory(self.workloads.get(workload)) as pair:
                self.measured[workload] = [pair.measure() for _ in range(self.runs)]
        return self.measured[workload]
