"""Writes the trace page. User text is embedded as JSON, and the scripts insert it as text nodes."""

import contextlib
import dataclasses
import enum
import functools
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from ascsim.report.profile import Profile
from ascsim.report.text_renderer import format_path
from ascsim.report.trace import instructions, source_identifiers
from ascsim.report.trace.finding_links import FindingLinks
from ascsim.report.trace.instructions import Json
from ascsim.report.trace.locations import Locator, TrackIndex
from ascsim.report.trace.options import Trace
from ascsim.report.trace.serialization import Tables, Track
from ascsim.state.faults import Fault
from ascsim.state.layout import probes
from ascsim.state.layout.registers import UNINITIALIZED_BYTE, RegisterSlot
from ascsim.state.layout.unified_buffer import FIRST_TAG, TAG_COUNT, UB_BYTES
from ascsim.support import symbolizer
from ascsim.support.files import replace_atomically
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe


@dataclasses.dataclass(frozen=True)
class Recording:
    trace: Trace
    tracks: Sequence[Track]
    profile: Profile  # of the whole run
    faults: Sequence[Fault]
    repeats: Sequence[Fault]  # recorded occurrences of faults whose first occurrence was not recorded
    is_checked: bool
    is_full: bool  # the step limit or the byte limit was reached


class _Sources:
    """The files that the page shows, numbered as they are first needed."""

    def __init__(self) -> None:
        self.files: list[Json] = []
        self._file_indices: dict[str, int] = {}

    def locate(self, file: str | None, line: int | None) -> Json:
        if file and file not in self._file_indices:
            self._file_indices[file], lines = len(self.files), []
            with contextlib.suppress(OSError):  # the file was moved after the build, or is interactive input
                lines = [
                    raw_line.decode("utf-8-sig", errors="replace") for raw_line in Path(file).read_bytes().splitlines()
                ]
            self.files.append({"path": format_path(file), "lines": lines})
        return {"file": self._file_indices.get(file or ""), "line": line}

    def get_lines(self, file: str | None) -> list[str]:
        index = self.locate(file, None)["file"]
        lines: list[str] = [] if index is None else self.files[index]["lines"]
        return lines


class _Page:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.tables, self.sources = recording, Tables(recording.tracks), _Sources()
        self.allocations = {track.launch: track.allocations for track in recording.tracks}
        self.named_sites = {
            *self.tables.buffer_sites,
            *(a.site for allocations in self.allocations.values() for a in allocations),
        }
        chains = symbolizer.symbolize_sites({*self.named_sites, *(site for site, _ in self.tables.calls)})
        self.locations = {site: (*chain, symbolizer.UNKNOWN_LOCATION)[0] for site, chain in chains.items()}

    def build_data(self) -> Json:
        recording, tables, lines = self.recording, self.tables, self.recording.profile.lines
        calls = [self._describe_call(self.locations[site], symbol) for site, symbol in tables.calls]
        return {
            "constants": _get_constants(),
            "columns": tables.shape,
            "calls": calls,
            "types": instructions.describe_element_types(
                {operand["type"] for call in calls for operand in call["operands"]}
            ),
            "layouts": tables.layouts,
            "declarations": {site: self._describe_declaration(self.locations[site]) for site in self.named_sites},
            "allocations": {
                n: list(map(dataclasses.asdict, allocations)) for n, allocations in self.allocations.items()
            },
            "tracks": [self._describe_track(n, track) for n, track in enumerate(recording.tracks)],
            "names": self._merge_names(),
            "findings": self._describe_findings(),
            "profile": [vars(counts) | self.sources.locate(counts.file, counts.line) for counts in lines],
            "executed": sum(counts.executed for counts in lines),
            "conditions": recording.trace.conditions,
            "isChecked": recording.is_checked,
            "isFull": recording.is_full,
            "files": self.sources.files,
        }

    def _describe_call(self, location: symbolizer.SourceLocation, symbol: str) -> Json:
        description = instructions.describe_call(symbol, self.sources.get_lines(location.file), location.line)
        return description | self.sources.locate(location.file, location.line) | {"function": location.function}

    def _describe_declaration(self, location: symbolizer.SourceLocation) -> Json:
        source = symbolizer.read_source_line(location.file, location.line)
        return {
            "line": location.line,
            "name": source_identifiers.find_assigned_name(source),
            "type": source_identifiers.find_element_type(source),
        }

    def _describe_track(self, index: int, track: Track) -> Json:
        begin, end = self.tables.track_starts[index : index + 2].tolist()
        fields = {"launch": track.launch, "core": track.core, "peak": track.peak, "bufferNames": track.names.by_tag}
        return fields | {"begin": begin, "end": end, "isTruncated": track.is_truncated}

    def _describe_findings(self) -> list[Json]:
        recording, starts = self.recording, self.tables.track_starts.tolist()
        # A core that is stopped inside a recorded step has lost no later step to a limit.
        indices = [
            TrackIndex(track, start, recording.is_full and not track.is_truncated)
            for track, start in zip(recording.tracks, starts, strict=False)
        ]
        links = FindingLinks(recording.trace, Locator(indices), self.sources.locate)
        return links.describe_all(recording.faults, recording.repeats)

    def _merge_names(self) -> dict[int, Json]:
        """Return each launch's names from all its cores, with keys that recording.js can compute."""
        merged: dict[int, Json] = {}
        distinct = {(track.launch, id(track.names.by_allocation)): track.names for track in self.recording.tracks}
        for (launch, _), track_names in distinct.items():
            launch_names = merged.setdefault(launch, {"ub": {}, "gm": {}})
            launch_names["ub"] |= {
                f"{site} {address}": name for (site, address), name in track_names.by_allocation.items()
            }
            launch_names["gm"] |= track_names.by_argument
        return merged


def _get_constants() -> Json:
    enums: list[type[enum.IntEnum]] = [probes.TraceEvent, probes.SyncOperation, probes.BankConflict, Pipe]
    return {
        **{enumeration.__name__: {member.name: member.value for member in enumeration} for enumeration in enums},
        **{name: getattr(probes, name) for name in ("BUFFER_CELLS", "REGISTER_CELLS", "RETURN_OPERAND_INDEX")},
        "PIPE_BY_ACCESS_CLASS": [access_class.pipe for access_class in AccessClass],
        "REGISTER_SLOT": np.dtype(RegisterSlot).itemsize,
        "UNINITIALIZED_BYTE": UNINITIALIZED_BYTE,
        "UB_BYTES": UB_BYTES,
        "FIRST_TAG": FIRST_TAG,
        "TAG_COUNT": TAG_COUNT,
    }


def write_trace_page(recording: Recording) -> None:
    page = _Page(recording)
    template = _get_environment().get_template("page.html")
    parts = {"data": page.build_data(), "columns": page.tables.pack_columns(), "pool": page.tables.pack_pool()}
    with replace_atomically(Path(recording.trace.path)) as temporary:
        template.stream(parts).dump(str(temporary), encoding="utf-8")


@functools.cache
def _get_environment() -> jinja2.Environment:
    assets = Path(__file__).with_name("assets")
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(assets), autoescape=True)
    environment.globals["asset"] = lambda name: (assets / name).read_text(encoding="utf-8")
    return environment
