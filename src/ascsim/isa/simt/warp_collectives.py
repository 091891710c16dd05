"""Votes, shuffles and reductions over the active lanes of a warp."""

from collections.abc import Callable

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import Element
from ascsim.isa.simt.thread_context import SIMT, require_threads
from ascsim.isa.simt.undefined_results import get_undefined_operands, mark_result
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.threads import scheduler
from ascsim.sanitizer.thread_races.stamps import get_group
from ascsim.state.emit_context import check_or_abort
from ascsim.state.layout.registers import UNINITIALIZED_BYTE
from ascsim.target.dav3510 import WARP_SIZE

_REDUCED_TYPES = "int32_t uint32_t float half"
_LANE_MASKS: dict[str, Callable[[ir.Value], ir.Value]] = {
    "eq": lambda bit: bit,
    "lt": lambda bit: bit - 1,
    "le": lambda bit: bit + bit - 1,
    "gt": lambda bit: -(bit + bit),
    "ge": lambda bit: -bit,
}
# Of the lanes with a true predicate and the active lanes.
_VOTES: dict[str, Callable[[ir.Value, ir.Value], ir.Value]] = {
    "all": lambda true_lanes, active_lanes: true_lanes == active_lanes,
    "any": lambda true_lanes, _: true_lanes != 0,
    "ballot": lambda true_lanes, _: true_lanes,
    "uniform": lambda true_lanes, active_lanes: (true_lanes == active_lanes) | (true_lanes == 0),
}
_REDUCTIONS = {"add": arithmetic.add, "max": arithmetic.maximum, "min": arithmetic.minimum}


def _exchange(value: ir.Value) -> tuple[ir.Value, ir.ArrayView]:
    require_threads()
    return scheduler.exchange_in_warp(value.as_unsigned().cast(ir.u64))


@instruction(Overload("int32_t laneid()"), attributes=presets.SIMT_ARITHMETIC)
def get_lane_index() -> ir.Value:
    """Return the index of this thread in its warp."""
    require_threads()
    return scheduler.get_lane()


@instruction(
    (Overload(f"int32_t lanemask_{name}()", relation=name) for name in _LANE_MASKS), attributes=presets.SIMT_ARITHMETIC
)
def get_lane_mask(relation: str) -> ir.Value:
    """Return the mask of the lanes whose index has the named relation to that of this thread."""
    return _LANE_MASKS[relation](1 << get_lane_index())


@instruction(Overload("uint32_t asc_activemask()", aliases=[f"{SIMT}WarpActiveMask"]), attributes=presets.SIMT_WARP)
def get_active_lanes() -> ir.Value:
    """Return the mask of the active lanes. A lane that has returned, or is in another branch, is inactive."""
    return _exchange(ir.const(ir.u32, 0))[0]


@instruction(
    Overload("int32_t asc_all(int32_t predicate)", aliases=[f"{SIMT}WarpAllSync"], vote="all"),
    Overload("int32_t asc_any(int32_t predicate)", aliases=[f"{SIMT}WarpAnySync"], vote="any"),
    Overload("uint32_t asc_ballot(int32_t predicate)", aliases=[f"{SIMT}WarpBallotSync"], vote="ballot"),
    Overload(f"int32_t {SIMT}Uni(int32_t predicate)", vote="uniform"),
    attributes=presets.SIMT_WARP,
)
def vote_in_warp(predicate: ir.Value, vote: str) -> ir.Value:
    """Return whether `predicate` holds in all or in any of the active lanes, where it holds, or whether they agree."""
    active_lanes, predicates = _exchange(predicate)
    return _VOTES[vote]((predicates.vector() != 0).bitcast(ir.u32) & active_lanes, active_lanes)


@instruction(
    (
        Overload(
            f"T asc_shfl{'_' * bool(mode)}{mode}(T var, {selector_type} selector, int32_t width = {WARP_SIZE})",
            aliases=[f"{SIMT}WarpShfl{mode.title()}Sync"],
            mode=mode,
        )
        for mode, selector_type in (("", "int32_t"), ("up", "uint32_t"), ("down", "uint32_t"), ("xor", "int32_t"))
    ),
    types=f"{_REDUCED_TYPES} bfloat16_t int64_t uint64_t int16_t uint16_t int8_t uint8_t",
    fidelity="Reading an inactive lane gives an undefined value, which is reported if it is stored.",
    attributes=presets.SIMT_EXCHANGE,
)
def shuffle_in_warp(var: ir.Value, selector: ir.Value, width: ir.Value, mode: str) -> ir.Value:
    """Return the `var` of another lane in this group of `width` lanes, or the own one if the source lies outside it.

    `selector` is the source lane, its distance below or above this lane, or a mask that is xored with the lane index.
    """
    is_valid = (width > 0) & (width <= WARP_SIZE) & ((width & (width - 1)) == 0)
    check_or_abort(is_valid, f"width must be a power of two up to {WARP_SIZE}, got {{}}", width)
    active_lanes, values = _exchange(var)
    lane, width, selector = scheduler.get_lane(), width.as_unsigned(), selector.as_unsigned()
    first = lane & -width
    source = {
        "": first + (selector & (width - 1)),
        "up": ir.select(selector <= lane - first, lane - selector, lane),
        "down": ir.select(selector < first + width - lane, lane + selector, lane),
        "xor": ir.select((lane ^ selector) < first + width, lane ^ selector, lane),
    }[mode]
    is_active = ((active_lanes >> source) & 1) != 0
    with ir.if_else(is_active, likely=True) as otherwise:
        mark_result(((get_undefined_operands() >> source) & 1) != 0, source)
        otherwise()
        mark_result(~is_active)
    return ir.select(is_active, values[source], int.from_bytes([UNINITIALIZED_BYTE] * 8))


@instruction(
    (
        Overload(f"T asc_reduce_{name}(T val)", aliases=[f"{SIMT}WarpReduce{name.title()}Sync"], operation=name)
        for name in _REDUCTIONS
    ),
    types=_REDUCED_TYPES,
    fidelity="The tree combines adjacent lanes first, and skips inactive lanes.",
    attributes=presets.SIMT_EXCHANGE,
)
def reduce_in_warp(val: ir.Value, operation: str, T: Element) -> ir.Value:
    """Return the sum, maximum or minimum of `val` over the active lanes, computed as a binary tree."""
    active_lanes, words = _exchange(val)
    mark_result(get_undefined_operands() != 0, ir.count_trailing_zeros(get_undefined_operands()))
    values, is_active = words.vector().cast(ir.unsigned(T.bits)).bitcast(T.lane), active_lanes.bitcast(ir.boolean)
    while values.type.lanes > 1:
        left, right, has_left, has_right = values[::2], values[1::2], is_active[::2], is_active[1::2]
        combined = _REDUCTIONS[operation](left, right, T)
        values = ir.select(has_left, ir.select(has_right, combined, left), right)
        is_active = has_left | has_right
    return values[0]


@instruction(Overload("uint32_t op::get_warp_position()"), attributes=presets.SIMT_INTERNAL)
def get_warp_position() -> ir.Value:
    require_threads()
    return get_group().positions[get_group().current]


@instruction(Overload("op::set_warp_position(uint32_t position)"), attributes=presets.SIMT_INTERNAL)
def set_warp_position(position: ir.Value) -> None:
    get_group().positions[get_group().current] = position


@instruction(Overload("op::converge_warp()"), attributes=presets.SIMT_INTERNAL)
def converge_warp() -> None:
    """Wait at the end of a loop iteration for the lanes that still execute it."""
    scheduler.exchange_in_warp()
