"""References to the vendor's API in the text of a fault.

A text is a `str`, or a template string such as `t"call {DUPLICATE} first"`. The report renders each reference in the
dialect of the user's code; see report/api_dialects.py.
"""

from dataclasses import dataclass
from string.templatelib import Template

type FaultText = str | Template

_C_MEMORY_TYPES = {"VEC_LOAD": "VLD", "VEC_STORE": "VST", "SCALAR_LOAD": "LD", "SCALAR_STORE": "ST"}


@dataclass(frozen=True)
class ApiReference:
    """An API function or call, as each dialect writes it."""

    cxx: str
    c: str
    micro_api: str | None = None  # None if it equals `cxx`


def _make_reg_reference(name: str, c_name: str, micro_api_name: str | None = None) -> ApiReference:
    return ApiReference(f"Reg::{name}", c_name, f"MicroAPI::{micro_api_name or name}")


CROSS_CORE_SET_FLAG = ApiReference("CrossCoreSetFlag", "asc_sync_inter_arrive")
CROSS_CORE_WAIT_FLAG = ApiReference("CrossCoreWaitFlag", "asc_sync_inter_wait")
CLEAN_DATA_CACHE = ApiReference("DataCacheCleanAndInvalid", "asc_dcci_single")
READ_PAST_CACHE = ApiReference("ReadGmByPassDCache", "ReadGmByPassDCache")
WRITE_PAST_CACHE = ApiReference("WriteGmByPassDCache", "asc_store_dev")
DATA_COPY = ApiReference("DataCopy", "a plain copy")
DATA_COPY_PAD = ApiReference("DataCopyPad", "asc_copy_gm2ub_align or asc_copy_ub2gm_align")
DISABLE_DMA_ATOMIC = ApiReference("DisableDmaAtomic", "asc_set_atomic_none")
DUPLICATE = ApiReference("Duplicate", "asc_duplicate_scalar")
HOLD_MUTEX = ApiReference("hold one mutex", "use asc_lock and asc_unlock with one id")
SET_ATOMIC_ADD = ApiReference("SetAtomicAdd", "asc_set_atomic_add_float or its like")
LOAD = _make_reg_reference("Load", "asc_load")
LOAD_UNALIGN_PRE = _make_reg_reference("LoadUnAlignPre", "asc_loadunalign_pre", "DataCopyUnAlignPre")
SQUEEZE_TO_AR = _make_reg_reference("Squeeze with STORE_REG", "asc_squeeze_with_status")
STORE = _make_reg_reference("Store", "asc_store")
STORE_UNALIGN_POST = _make_reg_reference("StoreUnAlignPost", "asc_storeunalign_post", "DataCopyUnAlignPost")
UPDATE_MASK = _make_reg_reference("UpdateMask", "asc_update_mask_b32 or its like")


def make_flag_calls(source_pipe: str, target_pipe: str) -> tuple[ApiReference, ApiReference]:
    """Return the calls that set and wait for a flag between two pipes, which are named as in `MTE2`."""
    cxx_suffix = f"<HardEvent::{source_pipe}_{target_pipe}>(id)"
    c_suffix = f"(PIPE_{source_pipe}, PIPE_{target_pipe}, id)"
    return (
        ApiReference(f"SetFlag{cxx_suffix}", f"asc_sync_notify{c_suffix}"),
        ApiReference(f"WaitFlag{cxx_suffix}", f"asc_sync_wait{c_suffix}"),
    )


def make_pipe_barrier_call(pipe: str) -> ApiReference:
    return ApiReference(f"PipeBarrier<PIPE_{pipe}>()", f"asc_sync_pipe(PIPE_{pipe})")


def make_memory_barrier_call(source: str, target: str) -> ApiReference:
    """Return the barrier between two kinds of access in a VF, which are named as members of `MemType`."""
    c_call = f"asc_mem_bar({_C_MEMORY_TYPES[source]}_{_C_MEMORY_TYPES[target]})"
    return _make_reg_reference(f"LocalMemBar<MemType::{source}, MemType::{target}>()", c_call)
