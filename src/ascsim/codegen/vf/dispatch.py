"""The routines at both ends of a VF, which select the compiled or the per-instruction path."""

import ctypes

from ascsim import ir
from ascsim.codegen.vf import loader
from ascsim.isa.spec.mangling import VF_ENTER_SYMBOL
from ascsim.sanitizer.vf_summaries import footprint, recording, replay
from ascsim.state import emit_context
from ascsim.state.emit_context import get_call_site, get_core_state, is_checking_enabled
from ascsim.state.layout.compiled_vf import (
    SUMMARY_ARENA_BYTES,
    SUMMARY_TABLE_SIZE,
    SummaryHeader,
    SummaryKey,
    SummaryTableEntry,
    VfDescriptor,
)
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER

# One in this many calls of an uncompiled VF is timed. It is prime, so that VFs which alternate are all sampled.
_SAMPLING_PERIOD = 17
# A shorter call takes less time than the checks of a summary. A longer one has probably been descheduled.
_MIN_SAMPLE_NANOSECONDS, _MAX_SAMPLE_NANOSECONDS = 300, 500_000
_CLOCK_MONOTONIC = 1


def build_dispatch_unit(symbol: str) -> ir.CompilationUnit:
    """Return the unit of VF_ENTER_SYMBOL or VF_LEAVE_SYMBOL; frontend/ir_passes/vector_functions.py calls them."""

    def body(descriptor: ir.Value, captures: ir.Value) -> int:
        core = ir.load_thread_local("ascsim_core")
        with ir.if_then(core != 0):
            emit_context.begin_routine(core, "op::dispatch_vf", from_python=False)
            with ir.if_then((get_core_state().pipes.vf_depth == 1) & (get_core_state().request.python_site == 0)):
                vf = VfDescriptor[ir.Value].view_at(descriptor)
                if symbol == VF_ENTER_SYMBOL:
                    _enter(vf, captures)
                else:
                    _leave(vf)
        return 0

    return ir.CompilationUnit(symbol, (ir.u64, ir.u64), ir.u64, body)


def _enter(vf: VfDescriptor[ir.Value], captures: ir.Value) -> None:
    """Run the compiled VF and return 1 from the routine, or prepare for the per-instruction path."""
    state, cache = get_core_state().vf, get_core_state().summaries
    state.timed_vf = state.recording_entry = 0
    with ir.if_unlikely(vf.is_initialized == 0):
        vf.is_initialized = 1
        with ir.if_then(ir.call("getenv", ir.u64, ir.define_string_constant(loader.MODE_VARIABLE)) != 0):
            _request_compilation(vf)
    with ir.if_else(ir.atomic_load(ir.u64, ir.address_of(vf, "run")) != 0) as otherwise:
        has_run = _try_compiled_run(ir.address_of(vf), captures)
        with ir.if_unlikely(vf.is_forced != 0):
            vf.compiled_run_count += has_run
            vf.fallback_count += 1 - has_run
        ir.ret(has_run)
        otherwise()
        cache.cold_call_count += 1
        with ir.if_unlikely((cache.cold_call_count % _SAMPLING_PERIOD == 0) & (vf.is_disabled == 0)):
            state.timed_vf, state.start_time = ir.address_of(vf), _read_time()


def _leave(vf: VfDescriptor[ir.Value]) -> None:
    state = get_core_state().vf
    with ir.if_unlikely(state.recording_entry != 0):
        _finish_recording()
    with ir.if_unlikely(state.timed_vf != 0):
        elapsed = ir.minimum(_read_time() - state.start_time, _MAX_SAMPLE_NANOSECONDS)
        vf.nanoseconds += ir.select(elapsed >= _MIN_SAMPLE_NANOSECONDS, elapsed * _SAMPLING_PERIOD, 0)
        with ir.if_then(vf.nanoseconds >= loader.UPCALL_PERIOD_NANOSECONDS):
            _request_compilation(vf)


def _request_compilation(vf: VfDescriptor[ir.Value]) -> None:
    emit_context.emit_upcall(loader.compile_if_hot, ir.address_of(vf), int(is_checking_enabled()))


def _read_time() -> ir.Value:
    timespec = ir.allocate_stack_bytes(16)
    ir.call("clock_gettime", ir.i32, ir.const(ir.i32, _CLOCK_MONOTONIC), timespec)
    return ir.load(ir.u64, timespec) * 10**9 + ir.load(ir.u64, timespec + 8)


@ir.out_of_line(ir.u64, ir.u64, returns=ir.u64)
def _try_compiled_run(descriptor: ir.Value, captures: ir.Value) -> int:
    """Return 1 after running the compiled VF, or 0 with no visible effect."""
    vf, core = VfDescriptor[ir.Value].view_at(descriptor), get_core_state()
    key = core.summaries.key
    with ir.if_unlikely((core.control.xor_with_launch_value != vf.control) | replay.is_clock_reset_near()):
        ir.ret(ir.const(ir.u64, 0))
    # Reading the inputs performs the VF's conversions between pointers and integers, which a fallback repeats.
    buffers = core.buffers
    exposed, unrecovered, last_exposed = buffers.exposed.vector(), buffers.unrecovered, buffers.last_exposed
    with ir.if_then(ir.call(vf.read_inputs, ir.u64, ir.address_of(core), key.inputs.address(), captures) != 0):
        key.serial_number, key.site = vf.serial_number, get_call_site()
        key.is_past_data = core.ub.is_past_data.cast(ir.u64)
        key_size = SummaryKey.inputs.offset + vf.key_input_count * 8
        entry = _find_entry(key_size)
        with ir.if_then(entry.summary != 0):
            recorded_key = entry.summary + ctypes.sizeof(SummaryHeader)
            records, end = recorded_key + key_size, SummaryHeader[ir.Value].view_at(entry.summary).end
            is_same_key = ir.call("memcmp", ir.i32, recorded_key, ir.address_of(key), key_size) == 0
            with ir.if_then(is_same_key), ir.if_then(replay.check_preconditions(records, end)):
                replay.apply_effects(entry.summary, records)
                ir.call(vf.run, None, ir.address_of(core), key.inputs.address(), captures)
                ir.ret(ir.const(ir.u64, 1))
        # Recording is slow, so back off exponentially, and skip a key that occurs only once.
        entry.miss_count += 1
        is_due = (entry.miss_count > 1) & ((entry.miss_count & (entry.miss_count - 1)) == 0)
        with ir.if_then(is_due | (vf.is_forced != 0)):
            _begin_recording(descriptor, ir.address_of(entry), key_size)
    buffers.exposed[0], buffers.unrecovered, buffers.last_exposed = exposed, unrecovered, last_exposed
    return 0


def _find_entry(key_size: ir.Value) -> SummaryTableEntry[ir.Value]:
    """Return the table entry for the hash of the current key, and create it if there is none."""
    cache, key_hash = get_core_state().summaries, ir.LocalVariable(0)
    is_arena_full = cache.arena_used > SUMMARY_ARENA_BYTES - recording.MAX_SUMMARY_BYTES
    with ir.if_unlikely(is_arena_full | (cache.entry_count >= SUMMARY_TABLE_SIZE // 2)):
        ir.fill(cache.table.address(), 0, SUMMARY_TABLE_SIZE * ctypes.sizeof(SummaryTableEntry))
        cache.entry_count = cache.arena_used = 0
    for offset in ir.for_range(key_size, step=8):
        product = (key_hash.value ^ ir.load(ir.u64, ir.address_of(cache.key) + offset)) * ROW_HASH_MULTIPLIER
        key_hash.value = product ^ (product >> 32)
    nonzero_hash, index = key_hash.value | (1 << 63), ir.LocalVariable(key_hash.value % SUMMARY_TABLE_SIZE)
    with ir.while_loop(lambda: (cache.table[index.value].hash != nonzero_hash) & (cache.table[index.value].hash != 0)):
        index.value = (index.value + 1) % SUMMARY_TABLE_SIZE
    entry = cache.table[index.value]
    cache.entry_count += (entry.hash == 0).cast(ir.u64)
    entry.hash = nonzero_hash
    return entry


@ir.out_of_line(ir.u64, ir.u64, ir.u64, attributes="cold")
def _begin_recording(descriptor: ir.Value, entry: ir.Value, key_size: ir.Value) -> None:
    vf, core = VfDescriptor[ir.Value].view_at(descriptor), get_core_state()
    cache = core.summaries
    footprint.clear_footprint()
    add_access = ir.get_function_address(footprint.add_access)
    ir.call(vf.dry_run, None, ir.address_of(core), cache.key.inputs.address(), add_access)
    with ir.if_then(cache.footprint.is_outside_ub == 0):
        recorded_key = cache.arena.address() + cache.arena_used + ctypes.sizeof(SummaryHeader)
        ir.copy(recorded_key, ir.address_of(cache.key), key_size)
        cache.cursor, cache.may_depend_on_data = (
            recorded_key + key_size,
            vf.may_depend_on_data.cast(ir.u32),
        )
        recording.record_preconditions()
        core.vf.recording_entry, core.vf.has_fault, core.vf.has_data_dependent_shadow = entry, 0, 0


@ir.out_of_line(attributes="cold")
def _finish_recording() -> None:
    state, cache = get_core_state().vf, get_core_state().summaries
    header = SummaryHeader[ir.Value].view_at(cache.arena.address() + cache.arena_used)
    with ir.if_then(recording.record_effects(header)):
        header.end, cache.arena_used = cache.cursor, (cache.cursor - cache.arena.address() + 7) & -8
        SummaryTableEntry[ir.Value].view_at(state.recording_entry).summary = ir.address_of(header)
    state.recording_entry = 0
