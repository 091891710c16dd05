"""Faults of the scalar data cache."""

from ascsim.sanitizer.messages.formatting import describe_gm_range, describe_instruction
from ascsim.state.api_references import CLEAN_DATA_CACHE, READ_PAST_CACHE, WRITE_PAST_CACHE
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.scalar_cache import LINE_BYTES


def make_uncleaned_store_fault(location: str, reader: str, store_site: int, read_site: int) -> Fault:
    return Fault(
        FindingCode.STALE_CACHE,
        f"{reader} reads {location} while this store to it may still be in the data cache",
        store_site,
        [(read_site, "it is read here")],
        t"call {CLEAN_DATA_CACHE} on each line after the store and before any signal, or store with {WRITE_PAST_CACHE}",
    )


def make_stale_read_fault(location: str, writer: str, read_site: int, write_site: int) -> Fault:
    return Fault(
        FindingCode.STALE_CACHE,
        f"this reads {location} from a line that the data cache has held since before {writer} wrote it",
        read_site,
        [(write_site, "it is written here")],
        t"call {CLEAN_DATA_CACHE} on the line after the write and before this read, or read with {READ_PAST_CACHE}",
    )


def make_lost_write_fault(location: str, writer: str, store_site: int, write_site: int) -> Fault:
    return Fault(
        FindingCode.STALE_CACHE,
        f"the data cache writes back the whole {LINE_BYTES}-byte line of this store, "
        f"which overwrites what {writer} has written to {location}",
        store_site,
        [(write_site, "it is written here, while the line is in the cache")],
        t"call {CLEAN_DATA_CACHE} on the line between the two writes, or store with {WRITE_PAST_CACHE}",
    )


def report_uncleaned_store(core: CoreInstance, address: int, store_site: int) -> None:
    location = describe_gm_range(core.allocations, address, 1)
    core.record_fault(
        make_uncleaned_store_fault(location, describe_instruction(core), store_site, core.state.request.site)
    )


def report_stale_read(core: CoreInstance, address: int, write_site: int) -> None:
    location = describe_gm_range(core.allocations, address, 1)
    core.record_fault(make_stale_read_fault(location, "this core", core.state.request.site, write_site))


def report_lost_write(core: CoreInstance, address: int, store_site: int, write_site: int) -> None:
    location = describe_gm_range(core.allocations, address, 1)
    core.record_fault(make_lost_write_fault(location, "this core", store_site, write_site))


def report_discarded_store(core: CoreInstance, address: int, store_site: int) -> None:
    location = describe_gm_range(core.allocations, address, 1)
    core.record_fault(
        Fault(
            FindingCode.STALE_CACHE,
            f"this invalidates the data cache while it holds a store to {location}, which is lost",
            related=[(store_site, "it is stored here")],
            help=t"call {CLEAN_DATA_CACHE} after the store",
        )
    )
