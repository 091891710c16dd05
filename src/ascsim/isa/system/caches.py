"""Cache control. Accesses always reach global memory; sanitizer/scalar_cache/ reports those that would not."""

from enum import IntEnum

from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.scalar_cache import cache_model
from ascsim.state.emit_context import is_checking_enabled


@enumeration("AscendC::CacheLine")
class CacheLine(IntEnum):
    SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE = range(2)


@enumeration("AscendC::DcciDst")
class DcciDst(IntEnum):
    CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC = range(4)


@enumeration("AscendC::CacheMode")
class CacheMode(IntEnum):
    CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST = range(3)
    CACHE_MODE_PERSISTENT = 4


@enumeration("AscendC::CacheRwMode")
class CacheRwMode(IntEnum):
    READ, WRITE, RW = range(1, 4)


_FLUSH = "AscendC::DataCacheCleanAndInvalid<T, CacheLine entireType, DcciDst dcciDst = CACHELINE_OUT>"


@instruction(
    Overload(f"{_FLUSH}(gmtensor<T> dst)"),
    Overload("asc_dcci_single(gm<void> dst)", entireType=CacheLine.SINGLE_CACHE_LINE, dcciDst=DcciDst.CACHELINE_OUT),
    fidelity="Results are those of a coherent cache, and a missing call is `stale-cache`. "
    "CACHELINE_ATOMIC counts as CACHELINE_OUT.",
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def flush_cache(dst: Pointer, entireType: CacheLine, dcciDst: DcciDst) -> None:
    """Write back and invalidate the 64-byte line of the data cache that contains `dst`, or all lines."""
    if is_checking_enabled() and dcciDst != DcciDst.CACHELINE_UB:
        if entireType == CacheLine.SINGLE_CACHE_LINE:
            cache_model.flush_line(dst.address)
        else:
            cache_model.flush_all_lines()


@instruction(
    (Overload(f"asc_dcci_entire_{name}()") for name in ("all", "out", "atomic")),
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def flush_entire_cache() -> None:
    """Write back and invalidate all lines of the data cache."""
    if is_checking_enabled():
        cache_model.flush_all_lines()


@instruction(
    Overload("asc_dci()"),
    fidelity="No store is lost; one that would be is `stale-cache`.",
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def invalidate_cache() -> None:
    """Invalidate all lines of the data cache without writing them back."""
    if is_checking_enabled():
        cache_model.invalidate_all_lines()


@instruction(
    Overload(f"{_FLUSH}(tensor<T> _dst)"),
    Overload("asc_ub_dcci_single(ub<void> _dst)", entireType=CacheLine.SINGLE_CACHE_LINE, dcciDst=DcciDst.CACHELINE_UB),
    Overload("AscendC::NdDmaDci()", entireType=CacheLine.SINGLE_CACHE_LINE, dcciDst=DcciDst.CACHELINE_UB),
    fidelity="Cached lines of UB and the cache of NDDMA are not modeled, so a missing call is not detected.",
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def flush_local_cache(entireType: CacheLine, dcciDst: DcciDst) -> None:
    """Write back and invalidate cached lines of UB, or the cache of NDDMA."""
    if entireType == CacheLine.ENTIRE_DATA_CACHE and dcciDst != DcciDst.CACHELINE_UB:  # the address is then ignored
        flush_entire_cache()


@instruction(
    Overload("AscendC::DataCachePreload<T = int64_t>(gmtensor<uint64_t> _src, int64_t _cacheOffset)"),
    Overload("AscendC::ICachePreLoad(int64_t _preFetchLen)"),
    Overload("asc_datacache_preload(gm<uint64_t> _address, int64_t _offset)"),
    Overload("asc_icache_preload(host<void> _addr, int64_t _prefetch_len)"),
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def preload_cache() -> None:
    """Prefetch into a cache, which affects timing only."""


@instruction(
    Overload("int64_t AscendC::GetICachePreloadStatus()"),
    Overload("int64_t asc_get_icache_preload_status()"),
    attributes=presets.SCALAR,
)
def get_preload_status() -> int:
    """Return 0, which means that no preload is in progress."""
    return 0
