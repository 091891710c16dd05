"""UB bank conflicts on the 3510. A conflict is one extra cycle that an access needs.

UB block n is in bank n % 16 and in bank group n % 8. In one cycle a bank serves one access, and a group serves two
reads, or a read and a write. The manual does not specify which instructions share a cycle. This model issues loads in
pairs, and issues a store with the latest pair that has no store yet.
"""

import ctypes

from ascsim import ir
from ascsim.probes import counters, trace_log
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.probes import MAX_LOAD_PAIRS, BankConflict, BankHistory, TraceEvent
from ascsim.state.layout.registers import BLOCK

BANK_COUNT, GROUP_COUNT = 16, 8
_SUBBANK_BYTES = 8
_SUBBANK_COUNT = GROUP_COUNT * BLOCK // _SUBBANK_BYTES  # equal subbank indices in a group's two banks count as one


def reset_history() -> None:
    """Reset the model, so that later accesses do not conflict with earlier ones."""
    ir.fill(ir.address_of(get_core_state().probes.banks), 0, ctypes.sizeof(BankHistory))


def _count_conflicts(conflict: BankConflict, extra_cycles: ir.Value) -> None:
    counters.get_current_row().conflicts[conflict] += extra_cycles.cast(ir.u64)
    with ir.if_unlikely(trace_log.is_recording()), ir.if_then(extra_cycles != 0):
        trace_log.add_entry(TraceEvent.CONFLICT, detail=conflict, count=extra_cycles)


def _expand_to_groups(banks: ir.Value) -> ir.Value:
    """Return the bit mask of both banks of each group that has a bank in `banks`."""
    return banks | ir.intrinsic("bswap", banks)


def _record_load(banks: ir.Value, access_key: ir.Value, repeats: ir.Value) -> None:
    history = get_core_state().probes.banks
    with ir.if_then(history.has_stored != 0):
        history.loads = history.unmatched_pair_count = history.has_stored = 0
    with ir.if_then(access_key != history.last_load):  # the hardware merges reads that start at one address
        pair_index = history.loads // 2 % MAX_LOAD_PAIRS
        with ir.if_else(history.loads % 2 == 0) as otherwise:
            history.occupied[pair_index], history.unmatched_pair_count = (
                banks,
                ir.minimum(history.unmatched_pair_count + 1, MAX_LOAD_PAIRS),
            )
            otherwise()
            first = history.occupied[pair_index]
            _count_conflicts(BankConflict.READ_READ, ir.select((first & banks) != 0, repeats, 0))
            history.occupied[pair_index] = first | banks | (_expand_to_groups(first) & _expand_to_groups(banks))
        history.loads, history.last_load = history.loads + 1, access_key


def _record_store(banks: ir.Value, access_key: ir.Value, repeats: ir.Value) -> None:
    history = get_core_state().probes.banks
    history.has_stored, history.last_load = 1, ir.select(access_key == history.last_load, 0, history.last_load)
    with ir.if_then(history.unmatched_pair_count != 0):
        pair_index = (history.loads - 1) // 2
        _count_conflicts(
            BankConflict.READ_WRITE, ir.select((history.occupied[pair_index % MAX_LOAD_PAIRS] & banks) != 0, repeats, 0)
        )
        history.loads, history.unmatched_pair_count = 2 * pair_index, history.unmatched_pair_count - 1


def _record_access(
    banks: ir.Value, block: ir.Value, stride: ir.Value | int, is_write: ir.Value, repeats: ir.Value
) -> None:
    access_key = ((block + 1) << 32) + stride
    with ir.if_else(is_write) as otherwise:
        _record_store(banks, access_key, repeats)
        otherwise()
        _record_load(banks, access_key, repeats)


def record_consecutive_blocks(block: ir.Value, used: ir.Value, is_write: ir.Value, repeats: ir.Value) -> None:
    """Record an access to the blocks from `block` on that have a bit in the u16 `used`. They are in distinct banks."""
    _record_access(ir.intrinsic("fshl", used, used, block.cast(ir.u16)), block, 1, is_write, repeats)


def record_strided_blocks(block: ir.Value, stride: ir.Value, used: ir.Value, is_write: ir.Value) -> None:
    """Record an access to eight strided blocks; `used` has a boolean for each. A `stride` of 0 accesses one block."""
    used = ir.select(stride == 0, ir.const(ir.boolean[8], 0).with_lane(0, 1), used)
    bank_indices = (ir.const(ir.u64, range(8)) * stride + block) % BANK_COUNT
    packed_counts = ir.reduce("add", ir.select(used, 1 << (bank_indices * 4), 0))  # a 4-bit count per bank
    bank_counts = (packed_counts >> ir.const(ir.u64, range(0, 4 * BANK_COUNT, 4))).cast(ir.u8) & 15
    with ir.if_else(is_write) as otherwise:
        _count_conflicts(
            BankConflict.WRITE_WRITE, ir.reduce("umax", bank_counts[:GROUP_COUNT] + bank_counts[GROUP_COUNT:]) - 1
        )
        otherwise()
        _count_conflicts(BankConflict.READ_READ, ir.reduce("umax", bank_counts) - 1)
    _record_access((bank_counts != 0).bitcast(ir.u16), block, stride, is_write, ir.const(ir.u64, 1))


class SubbankAccesses:
    """The distinct 8-byte words that a gather or scatter accesses. Two words in one subbank conflict."""

    def __init__(self, subbank_capacity: int) -> None:
        self._subbank_capacity = subbank_capacity
        self._counts, self._words = (
            ir.allocate_stack_bytes(2 * _SUBBANK_COUNT),
            ir.allocate_stack_bytes(4 * _SUBBANK_COUNT * subbank_capacity),
        )
        ir.fill(self._counts, 0, 2 * _SUBBANK_COUNT)

    def add_address(self, address: ir.Value) -> None:
        word = address.cast(ir.u32) // _SUBBANK_BYTES
        subbank = (word % _SUBBANK_COUNT).cast(ir.u64)
        count, words = ir.load(ir.u16, self._counts + 2 * subbank), self._words + 4 * self._subbank_capacity * subbank
        is_new = ir.LocalVariable(True, ir.boolean)
        for index in ir.for_range(count.cast(ir.u64)):
            is_new.value &= ir.load(ir.u32, words + 4 * index) != word
        ir.store(words + 4 * count.cast(ir.u64), word)
        ir.store(self._counts + 2 * subbank, count + is_new.value.cast(ir.u16))

    def count_conflicts(self) -> None:
        _count_conflicts(
            BankConflict.SUBBANK, ir.maximum(ir.reduce("umax", ir.load(ir.u16[_SUBBANK_COUNT], self._counts)), 1) - 1
        )
