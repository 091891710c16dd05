"""The relaxations that some sources need. Each is enabled only after an error of the compiler that it can resolve."""

import re
from dataclasses import dataclass, replace

lazy from ascsim.frontend.headers import toolkit_names

_REDEFINITION = re.compile(r"error: (redefinition of|functions that differ only|\S+ declaration of .* follows)")
_GM_MISMATCH = re.compile(r"__gm__|ASCSIM_GM|address_space\(1\)|address space '1'")
_UB_MISMATCH = re.compile(r"__ubuf__|ASCSIM_UBUF|address_space\(3\)|address space '3'")
_FLOAT16_CAST = re.compile(r"error: \S+(?: cast)? from (?=.*'_Float16')(?=.*'__bf16').* is not allowed")
# A qualifier as an argument of a trait or of a specialization, where dropping it would select other code.
_TYPE_TEST = rb"\b(?:(?:struct|class)\s+\w+|\w*[sS]ame\w*)\s*<[^;{}()]*\b%b\b"


@dataclass(frozen=True)
class SourceDialect:
    # The source needs the SIMT API, which the prelude omits. This is known before the first attempt.
    has_simt: bool = False
    # The toolkit's names that the source uses and the prelude omits.
    toolkit_names: frozenset[str] = frozenset()
    # The vendor's compiler builds host and device code separately, so each may define a function of the same name.
    host_overloads: bool = False
    # Casts between `half` and `bfloat16_t` go through double.
    float16_casts: bool = False
    # Host code has no `__gm__`, so such a pointer converts to and from an ordinary one there.
    generic_gm: bool = False
    # SIMT code and the members of a struct in UB use ordinary pointers to UB.
    generic_ub: bool = False

    @property
    def prelude_flags(self) -> list[str]:
        return ["-DASCSIM_GENERIC_GM"] * self.generic_gm + ["-DASCSIM_GENERIC_UB"] * self.generic_ub

    def find_relaxation(self, log: str, text: bytes) -> SourceDialect | None:
        """Return the dialect to try after the errors in `log` for the preprocessed `text`, or None."""
        if names := toolkit_names.find_missing_names(log) - self.toolkit_names:
            return replace(self, toolkit_names=self.toolkit_names | names)
        if not self.host_overloads and _REDEFINITION.search(log):
            return replace(self, host_overloads=True)
        if not self.float16_casts and _FLOAT16_CAST.search(log):
            return replace(self, float16_casts=True)
        error_lines = re.findall(r": error: .*", log)
        if any(_GM_MISMATCH.search(line) and _UB_MISMATCH.search(line) for line in error_lines):
            return None  # a conversion between the two memories is an error in every dialect
        if not self.generic_gm and _GM_MISMATCH.search(log) and not re.search(_TYPE_TEST % b"__gm__", text):
            return replace(self, generic_gm=True)
        if not self.generic_ub and _UB_MISMATCH.search(log) and not re.search(_TYPE_TEST % b"__ubuf__", text):
            return replace(self, generic_ub=True)
        return None
