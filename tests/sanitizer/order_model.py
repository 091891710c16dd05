"""Reference model of happens-before within a core, on explicit sets of accesses and bytes."""

from dataclasses import dataclass

PIPES = ("S", "V", "MTE2", "MTE3")


@dataclass(frozen=True, eq=False)
class Access:
    pipe: str
    memory: str
    bytes: frozenset
    writes: bool
    register: int | None = None


class Pipes:
    """An access races with an earlier overlapping access that its pipe has not acquired, if either is a write."""

    def __init__(self):
        self.issued = {pipe: set() for pipe in PIPES}
        self.acquired = {pipe: set() for pipe in PIPES}

    def has_race(self, access):
        return any(
            other.memory == access.memory and other.bytes & access.bytes and (other.writes or access.writes)
            for pipe in PIPES
            if not (pipe == access.pipe and pipe in ("S", "V"))
            for other in self.issued[pipe] - self.acquired[access.pipe]
        )

    def add_access(self, access):
        self.issued[access.pipe].add(access)

    def complete_scalar_reads(self):
        """The scalar unit has used a value that it read, so that read and all earlier ones are complete."""
        self.acquire("S", {access for access in self.issued["S"] if not access.writes})

    def release(self, pipe):
        return self.issued[pipe] | self.acquired[pipe]

    def acquire(self, pipe, accesses):
        for target in PIPES if pipe == "S" else [pipe]:
            self.acquired[target] |= accesses


class VectorFunction:
    """Happens-before in a VF, as a predecessor set per access. A store must be ordered with all overlaps."""

    def __init__(self):
        self.predecessors = {}
        self.fenced = {False: set(), True: set()}  # what the next load, and the next store, must wait for
        self.last = {False: {}, True: {}}  # each byte's last load and last store

    def _get_predecessors(self, access, loads):
        return self.fenced[access.writes].union(*({load} | self.predecessors[load] for load in loads))

    def has_race(self, access, loads):
        preceding, sequence = self._get_predecessors(access, loads), list(self.predecessors)
        for byte in access.bytes:
            conflicts = [self.last[True].get(byte), self.last[False].get(byte) if access.writes else None]
            latest = max(filter(None, conflicts), key=sequence.index, default=None)
            if not latest or latest in preceding or latest.register == access.register:
                continue
            # Loads into one register keep their order.
            reloads = [load for load in loads if sequence.index(load) > sequence.index(latest)]
            if latest.writes or all(load.register != latest.register for load in reloads):
                return True
        return False

    def add_access(self, access, loads):
        self.predecessors[access] = self._get_predecessors(access, loads)
        self.last[access.writes].update(dict.fromkeys(access.bytes, access))

    def add_barrier(self, after_stores, blocks_stores):
        for access, preceding in self.predecessors.items():
            if access.writes == after_stores:
                self.fenced[blocks_stores] |= {access} | preceding
