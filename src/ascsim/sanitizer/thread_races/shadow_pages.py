"""The shadow memory of one SIMT call: a hash table of small pages, and the table of the sites that stamps refer to.

The cells of a page have the size of the narrowest access to it, up to 16 bytes.
"""

import ctypes
from collections.abc import Callable

from ascsim import ir
from ascsim.sanitizer.thread_races import stamps
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER
from ascsim.state.layout.simt import (
    BUCKET_COUNT,
    MAX_CELL_BYTES,
    MAX_PAGES,
    PAGE_SHIFT,
    SITE_COUNT,
    AccessSite,
    ShadowCell,
    ShadowPage,
)

PAGE_BYTES = 1 << PAGE_SHIFT
MAX_CELL_SHIFT = 4
_CELL_BYTES = ctypes.sizeof(ShadowCell)
_SCAN_WIDTH = PAGE_BYTES >> MAX_CELL_SHIFT  # cells
_MAX_SITES = SITE_COUNT * 3 // 4
_KIND_COUNT = 8

type Page = ShadowPage[ir.Value]


def make_site_key(site: ir.Value, kind: ir.Value | int) -> ir.Value:
    return site * _KIND_COUNT + (kind.cast(ir.u64) if isinstance(kind, ir.Value) else kind)


def get_site(index: ir.Value) -> ir.Value:
    return get_shadow().sites[index].key // _KIND_COUNT


def get_kind(index: ir.Value) -> ir.Value:
    return (get_shadow().sites[index].key % _KIND_COUNT).cast(ir.u32)


def hash_site_key(key: ir.Value) -> ir.Value:
    return ((key * ROW_HASH_MULTIPLIER) >> (65 - SITE_COUNT.bit_length())).cast(ir.u32)


def find_or_add_site(key: ir.Value) -> ir.Value:
    """Return the index of `key` in the site table. Index 0 is not used, so that a stamp's site index is nonzero."""
    shadow, index = get_shadow(), ir.LocalVariable(hash_site_key(key))

    def is_occupied() -> ir.Value:
        entry_key = shadow.sites[index.value].key
        return (index.value == 0) | ((entry_key != key) & (entry_key != 0))

    with ir.while_loop(is_occupied):
        index.value = (index.value + 1) % SITE_COUNT
    with ir.if_then(shadow.sites[index.value].key == 0):
        shadow.sites[index.value].key, shadow.used_sites[shadow.site_count] = key, index.value.cast(ir.u16)
        shadow.site_count += 1
    return index.value


def is_site_table_full() -> ir.Value:
    return get_shadow().site_count >= _MAX_SITES


def is_page_table_full() -> ir.Value:
    return (get_shadow().page_count >= MAX_PAGES) | (get_shadow().cell_bytes >= MAX_CELL_BYTES)


def _get_bucket(number: ir.Value) -> ir.Value:
    return (number ^ (number // BUCKET_COUNT)) % BUCKET_COUNT


def get_first_candidate(number: ir.Value) -> Page:
    """Return the newest page in the bucket of the page `number`. Its own number differs if the bucket is empty."""
    return get_shadow().pages[get_shadow().buckets[_get_bucket(number)]]


def _find_page(number: ir.Value) -> ir.Value:
    """Return the index of the page `number`, or 0."""
    pages, index = get_shadow().pages, ir.LocalVariable(get_shadow().buckets[_get_bucket(number)])
    with ir.while_loop(lambda: (index.value != 0) & (pages[index.value].number != number)):
        index.value = pages[index.value].next
    return index.value


def _allocate_cells(shift: ir.Value) -> ir.Value:
    cells = get_group().cells + get_shadow().cell_bytes
    get_shadow().cell_bytes += (PAGE_BYTES >> shift).cast(ir.u64) * _CELL_BYTES
    return cells


def find_or_add_page(number: ir.Value, shift: ir.Value) -> Page:
    """Return the page `number`, with cells of at most 2**`shift` bytes."""
    shadow, index = get_shadow(), ir.LocalVariable(_find_page(number))
    with ir.if_then(index.value == 0):
        index.value = shadow.page_count = shadow.page_count + 1
        page = shadow.pages[index.value]
        page.number, page.cells, page.shift = number, _allocate_cells(shift), shift
        page.next, shadow.buckets[_get_bucket(number)] = shadow.buckets[_get_bucket(number)], index.value
    page = shadow.pages[index.value]
    with ir.if_unlikely(page.shift > shift):
        cells, ratio_shift = _allocate_cells(shift), (page.shift - shift).cast(ir.u64)
        for cell in ir.for_range((PAGE_BYTES >> shift).cast(ir.u64)):
            ir.copy(cells + cell * _CELL_BYTES, page.cells + (cell >> ratio_shift) * _CELL_BYTES, _CELL_BYTES)
        page.cells, page.shift = cells, shift
    return page


def get_cell(page: Page, address: ir.Value, shift: ir.Value | int) -> ShadowCell[ir.Value]:
    return ShadowCell[ir.Value].view_at(page.cells + ((address % PAGE_BYTES) >> shift) * _CELL_BYTES)


def sweep_ranges(visit: Callable[[ir.Value, ir.Value, ir.Value], object]) -> None:
    """Emit `visit(site_index, address, size)` for each maximal range of bytes that one site wrote or read."""
    shadow = get_shadow()
    shadow.sweep += 1
    for index in ir.for_range(shadow.page_count + 1, start=1):
        with ir.if_then(shadow.pages[index].sweep != shadow.sweep):
            number = ir.LocalVariable(shadow.pages[index].number)
            with ir.while_loop(lambda number=number: _find_page(number.value - 1) != 0):  # type: ignore[misc]
                number.value -= 1
            _sweep_adjacent_pages(number, visit)


def _sweep_adjacent_pages(number: ir.LocalVariable, visit: Callable[[ir.Value, ir.Value, ir.Value], object]) -> None:
    # The open range of the writers and that of the readers.
    sites = [ir.LocalVariable(0, ir.u32) for _ in range(2)]
    begins = [ir.LocalVariable(0) for _ in sites]

    def continue_ranges(address: ir.Value, *cell_stamps: ir.Value) -> None:
        for site, begin, stamp in zip(sites, begins, cell_stamps, strict=True):
            with ir.if_then(stamps.get_site_index(stamp) != site.value):
                with ir.if_then(site.value != 0):
                    visit(site.value, begin.value, address - begin.value)
                site.value, begin.value = stamps.get_site_index(stamp), address

    site_mask = ir.const(ir.u32, [SITE_COUNT - 1, SITE_COUNT - 1, 0] * _SCAN_WIDTH)
    index = ir.LocalVariable(_find_page(number.value))
    with ir.while_loop(lambda: index.value != 0):
        page = get_shadow().pages[index.value]
        page.sweep, shift, page_begin = get_shadow().sweep, page.shift.cast(ir.u64), number.value << PAGE_SHIFT
        for first in ir.for_range(page_begin + PAGE_BYTES, start=page_begin, step=_SCAN_WIDTH << shift):
            words = ir.load(site_mask.type, ir.address_of(get_cell(page, first, shift)))
            open_sites = sites[0].value.splat(2).with_lane(1, sites[1].value)[[0, 1, -1] * _SCAN_WIDTH]
            with ir.if_then(((words & site_mask) ^ open_sites).any()):
                for address in ir.for_range(first + (_SCAN_WIDTH << shift), start=first, step=1 << shift):
                    cell = get_cell(page, address, shift)
                    continue_ranges(address, cell.writer, cell.reader)
        number.value += 1
        index.value = _find_page(number.value)
    continue_ranges(number.value << PAGE_SHIFT, ir.const(ir.u32, 0), ir.const(ir.u32, 0))


def clear_tables() -> None:
    shadow = get_shadow()
    for index in ir.for_range(shadow.page_count + 1, start=1):
        shadow.buckets[_get_bucket(shadow.pages[index].number)] = 0
    for index in ir.for_range(shadow.site_count):
        ir.fill(shadow.sites.address(shadow.used_sites[index]), 0, ctypes.sizeof(AccessSite))
    ir.fill(get_group().cells, 0, shadow.cell_bytes)
    shadow.page_count = shadow.site_count = shadow.cell_bytes = shadow.has_synchronizing_site = 0
