"""Site ids for calls from Python, which have no return address."""

from types import CodeType, FrameType

from ascsim.support.symbolizer import get_synthetic_site


class _CallSiteTable:
    """Caches site ids by bytecode position, which is faster to read from a frame than its line."""

    def __init__(self) -> None:
        self._sites: dict[tuple[int, str], int] = {}
        self._code_objects: list[CodeType] = []  # retained, so that their ids are not reused

    def get_site(self, frame: FrameType, callee: str = "") -> int:
        """Return the site id of the call that `frame` is executing. `callee` is the name of the instruction."""
        code = frame.f_code
        if (key := (id(code) + frame.f_lasti, callee)) not in self._sites:
            self._code_objects.append(code)
            self._sites[key] = get_synthetic_site(code.co_filename, frame.f_lineno, code.co_name, callee)
        return self._sites[key]


get_call_site = _CallSiteTable().get_site
