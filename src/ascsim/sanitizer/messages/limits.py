"""The warnings for a check that has reached a capacity."""

from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode


def make_limit_warning(limit: str, unchecked: str, site: int = 0) -> Fault:
    message = f"the checker's limit of {limit} is reached: {unchecked}"
    advice = "the results are not affected; to check this statement, also test it with a smaller input"
    return Fault(FindingCode.UNSUPPORTED, message, site, help=advice, severity="warning")


def report_limit(core: CoreInstance, limit: str, unchecked: str) -> None:
    core.record_fault(make_limit_warning(limit, unchecked))
