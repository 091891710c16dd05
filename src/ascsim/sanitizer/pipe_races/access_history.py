"""A ring of each class's latest accesses, indexed by epoch, and the order that register dependencies imply in a VF."""

from ascsim import ir
from ascsim.sanitizer.messages.limits import report_limit
from ascsim.sanitizer.pipe_races.epochs import get_history_index, get_sequence_number, get_synchronized_epoch
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.shadow_memory import (
    EPOCH_STEP,
    HISTORY_LENGTH,
    MAX_REGISTER_DECLARATIONS,
    AccessRecord,
    RegisterDeclaration,
)
from ascsim.target.access_classes import AccessClass

_LOAD, _STORE = AccessClass.VEC_LOAD, AccessClass.VEC_STORE
_LAST_LOAD_BIT = ir.u64.bits - 1  # a set of loads has one bit per sequence number, modulo 64


def get_record(access_class: ir.Value | int, epoch: ir.Value) -> AccessRecord[ir.Value]:
    return get_core_state().shadow.history[access_class][get_history_index(epoch)]


def is_in_history(access_class: ir.Value | int, epoch: ir.Value) -> ir.Value:
    is_recent: ir.Value = get_core_state().shadow.clocks[access_class] - epoch < EPOCH_STEP * HISTORY_LENGTH
    return is_recent


def report_history_limit() -> None:
    """Warn that the current access overlaps an unordered one whose record has been overwritten."""
    report_once(
        report_limit, f"{HISTORY_LENGTH:,} loads or stores in a VF", "a barrier may be missing before this access"
    )


def get_recorded_site(access_class: ir.Value, epoch: ir.Value) -> ir.Value:
    """Return the site of the access of `access_class` at `epoch`, or 0 if it has left the history."""
    return ir.select(is_in_history(access_class, epoch), get_record(access_class, epoch).site, 0)


def advance_clock(access_class: ir.Value | AccessClass) -> ir.Value:
    """Advance the clock of `access_class` for a new access, record its site, and return its epoch."""
    clocks = get_core_state().shadow.clocks
    epoch: ir.Value = clocks[access_class] + EPOCH_STEP
    if isinstance(access_class, AccessClass):
        clocks[access_class] = epoch
    else:  # Out-of-line callers next load the whole clock, which would stall behind a narrower store.
        clocks[0] = (
            clocks.vector()
            + (ir.const(access_class.type, range(clocks.length)) == access_class).cast(ir.i32) * EPOCH_STEP
        )
    get_record(access_class, epoch).site = get_call_site()
    return epoch


def begin_load(register_id: ir.Value | None) -> tuple[ir.Value, ir.Value]:
    """Return the epoch of a new load, and its bit for `ShadowedValue.loads`.

    `register_id` is None or 0 outside a VF.
    """
    epoch = advance_clock(_LOAD)
    if register_id is None:
        return epoch, ir.const(ir.u64, 0)
    load = get_record(_LOAD, epoch)
    load.register_id, load.opposite_epoch = register_id.cast(ir.u32), get_core_state().shadow.clocks[_STORE]
    record_load_ordering(epoch)
    return epoch, _get_load_bit(epoch)


def record_load_ordering(epoch: ir.Value) -> None:
    get_record(_LOAD, epoch).dependencies = get_synchronized_epoch(_LOAD, _STORE).cast(ir.u64)


def begin_store(register_id: ir.Value | None, loads: ir.Value) -> ir.Value:
    epoch = advance_clock(_STORE)
    if register_id is not None:
        store = get_record(_STORE, epoch)
        store.register_id, store.opposite_epoch, store.dependencies = (
            register_id.cast(ir.u32),
            get_core_state().shadow.clocks[_LOAD],
            loads,
        )
    return epoch


def _get_load_bit(epoch: ir.Value) -> ir.Value:
    return 1 << (get_sequence_number(epoch) & _LAST_LOAD_BIT).cast(ir.u64)


def _get_declaration(register_id: ir.Value) -> RegisterDeclaration[ir.Value]:
    return get_core_state().shadow.declarations[(register_id >> 6) % MAX_REGISTER_DECLARATIONS]


def declare_register(address: ir.Value, line: ir.Value) -> None:
    """Record a register variable at `address`. A different `line` than before makes it a new register."""
    register_id = address.cast(ir.u32)
    declaration = _get_declaration(register_id)
    with ir.if_then((declaration.register_id != register_id) | (declaration.line != line)):
        declaration.declared_clock[0] = ir.select(
            declaration.register_id == register_id, get_core_state().shadow.clocks.vector(), 0
        )
        declaration.register_id, declaration.line = register_id, line


def _is_same_register(register_id: ir.Value, access_class: ir.Value, epoch: ir.Value) -> ir.Value:
    declaration = _get_declaration(register_id)
    # `declared_clock` may predate a clock reset.
    is_newer = (
        (declaration.register_id == register_id)
        & (declaration.declared_clock[access_class] >= epoch)
        & (declaration.declared_clock[access_class] <= get_core_state().shadow.clocks[access_class])
    )
    return (get_record(access_class, epoch).register_id == register_id) & ~is_newer


@ir.out_of_line(ir.u32, ir.u32, ir.i32, ir.i32, returns=ir.boolean)
def is_ordered_by_registers(
    access_class: ir.Value, conflicting_class: ir.Value, epoch: ir.Value, intervening_epoch: ir.Value
) -> int:
    """Return whether dependencies order the current access after that of `conflicting_class` at `epoch`.

    Both are register accesses. The opposite class (store for a load, load for a store) has accessed all of their common
    bytes at `intervening_epoch` or later.
    """

    def return_true_if(condition: ir.Value) -> None:
        with ir.if_then(condition):
            ir.ret(ir.const(ir.boolean, 1))

    current, previous = (
        get_record(access_class, get_core_state().shadow.clocks[access_class]),
        get_record(conflicting_class, epoch),
    )
    return_true_if(_is_same_register(current.register_id, conflicting_class, epoch))
    with ir.if_then(access_class == _STORE):
        # A load between two stores, or a store between a load and a store, is checked against each of them.
        return_true_if(intervening_epoch > previous.opposite_epoch)
        ordered_store_epoch = _get_ordered_store_epoch(current)
        with ir.if_else(conflicting_class == _STORE) as otherwise:
            return_true_if(epoch <= ordered_store_epoch)
            otherwise()
            return_true_if((current.dependencies & _get_load_bit(epoch)) != 0)
            # The store may depend on a later load into the same register.
            for index in ir.for_each_set_bit(_get_aligned_dependencies(current)):
                later_epoch = current.opposite_epoch - (_LAST_LOAD_BIT - index.cast(ir.i32)) * EPOCH_STEP
                return_true_if(
                    (later_epoch > epoch)
                    & _is_same_register(get_record(_LOAD, later_epoch).register_id, conflicting_class, epoch)
                )
            with ir.if_unlikely(~is_in_history(_STORE, previous.opposite_epoch + EPOCH_STEP)):
                report_history_limit()
                ir.ret(ir.const(ir.boolean, 1))
            for store in ir.for_range(
                ordered_store_epoch + 1, start=previous.opposite_epoch + EPOCH_STEP, step=EPOCH_STEP
            ):
                return_true_if((get_record(_STORE, store).dependencies & _get_load_bit(epoch)) != 0)
    return 0


def _get_aligned_dependencies(store: AccessRecord[ir.Value]) -> ir.Value:
    """Return the loads that `store` depends on, with the highest bit for the last load before it."""
    return ir.intrinsic(
        "fshr", store.dependencies, store.dependencies, (get_sequence_number(store.opposite_epoch) + 1).cast(ir.u64)
    )


def _get_ordered_store_epoch(store: AccessRecord[ir.Value]) -> ir.Value:
    """Return the latest store epoch that a barrier orders before `store` or a load that it depends on."""
    newest = store.opposite_epoch - ir.count_leading_zeros(_get_aligned_dependencies(store)).cast(ir.i32) * EPOCH_STEP
    through_load = ir.select(
        (store.dependencies != 0) & (newest > 0), get_record(_LOAD, newest).dependencies.cast(ir.i32), 0
    )
    # A tensor-level read does not update `dependencies`, so the value may predate a clock reset.
    through_load = ir.select(through_load > get_synchronized_epoch(_LOAD, _STORE), 0, through_load)
    return ir.maximum(through_load, get_synchronized_epoch(_STORE, _STORE))
