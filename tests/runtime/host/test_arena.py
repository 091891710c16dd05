"""The placement of device allocations."""

from ascsim.runtime.host.arena import Arena


def test_power_of_two_offset_is_in_no_other_allocation():
    arena, size = Arena(2, huge_pages=False), 4096
    first, *others = (arena.allocate(size) for _ in range(40))
    assert not [shift for shift in range(40) for address in others if address <= first + (1 << shift) < address + size]


def test_margin_is_as_large_as_the_allocation():
    arena, size = Arena(3, huge_pages=True), 12 << 20
    first, second = arena.allocate(size), arena.allocate(size)
    assert second - first >= 2 * size
