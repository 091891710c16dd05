"""Finds the source lanes on which each result lane of an instruction depends.

The analysis perturbs one source lane, runs the instruction, and records which result bits change.
"""

import collections
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ascsim.api.instructions import table_repr
from ascsim.explain.sample_call import OPERAND_BUFFER_SIZE, Bytes, SampleCall
from ascsim.explain.specialization_filter import NoMatchingSpecializationError, get_mode_bits
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.report.errors import KernelError
from ascsim.state.layout.registers import BLOCK

UNCHANGED, UNDEFINED = "\N{MIDDLE DOT}", table_repr.UNDEFINED
Origin = tuple[int, int]  # source index, cell index

# Finite in every type. One probe is below the baseline and one above, so that a minimum and a maximum both change.
_BASELINE_BYTE, _PROBE_BYTES = 0x3C, (0x00, 0x44)
_INITIAL_BYTES = (0xA5, 0x5A)
_GM = "global memory"
_STORAGE_NAMES = {"reg": "register", "mask": "mask", "ub": "UB", "tensor": "UB"}


@dataclass(frozen=True)
class Cell:
    origins: tuple[Origin, ...] = ()
    text: str = ""  # without origins: UNCHANGED, UNDEFINED or the value


@dataclass(frozen=True)
class Strip:
    """An operand as a row of cells, which are usually its lanes."""

    name: str
    storage: str
    type: str
    bits: int  # per cell
    length: int
    cells: tuple[Cell, ...] = ()  # empty for a source

    @property
    def is_in_memory(self) -> bool:
        return self.storage not in ("register", "mask")

    @property
    def cells_per_block(self) -> int:
        """The number of cells that correspond to one DataBlock."""
        return BLOCK * (8 if self.bits >= 8 else 1) // self.bits

    @property
    def caption(self) -> str:
        return f"{self.storage}, {self.type}"

    def starts_block(self, cell: int) -> bool:
        return cell % self.cells_per_block == 0 and self.storage != _GM

    def format_position(self, cell: int) -> str:
        return f"+{cell * self.bits // 8}" if self.is_in_memory and self.bits >= 8 else str(cell)


@dataclass(frozen=True)
class Diagram:
    title: str
    notes: list[str]
    sources: list[Strip]
    results: list[Strip]

    @property
    def remarks(self) -> str:
        """The notes, followed by the legend."""
        cells = {cell for strip in self.results for cell in strip.cells}
        legend = {
            "f(...) is computed from those": any(len(cell.origins) > 1 for cell in cells),
            f"lanes marked {UNCHANGED} are unchanged": Cell(text=UNCHANGED) in cells,
            f"those marked {UNDEFINED} are undefined": Cell(text=UNDEFINED) in cells,
            "+n is a byte offset": any(strip.format_position(0) != "0" for strip in (*self.sources, *self.results)),
        }
        return "; ".join([*self.notes, *(text for text, is_used in legend.items() if is_used)])


def format_range(first: Origin, last: Origin | None = None) -> str:
    """Format a cell or a cell range: a0, a1, ... for the first source, and b0, b1, ... for the second."""
    return f"{'abcd'[first[0]]}{first[1]}" + (f"-{last[1]}" if last and last != first else "")


def format_cell_label(cell: Cell) -> str:
    origins = cell.origins
    if len(origins) < 2:
        return format_range(origins[0]) if origins else cell.text
    if origins == tuple((origins[0][0], origins[0][1] + n) for n in range(len(origins))):
        return f"f({format_range(origins[0], origins[-1])})"
    return f"f({','.join(map(format_range, origins))})" if len(origins) < 4 else f"f({format_range(origins[0])},...)"


class _DependencyAnalysis:
    def __init__(self, call: SampleCall) -> None:
        self.call = call
        self.baseline = [np.full(call.get_size(operand), _BASELINE_BYTE, np.uint8) for operand in call.sources]
        self.alternate_outcome, self.outcome = (call.run(self.baseline, old) for old in reversed(_INITIAL_BYTES))
        self.undefined = [call.get_undefined_bytes(operand, self.outcome) for operand in call.results]
        # Indexed by result, then by bit.
        self.origins: list[dict[int, set[Origin]]] = [collections.defaultdict(set) for _ in call.results]
        for operand_index, source in enumerate(call.sources):
            self._find_dependencies(operand_index, 0, 8 * call.get_size(source))

    def get_cell_bits(self, parameter: Parameter) -> int:
        call, specialization = self.call, self.call.specialization
        are_masks = [operand.kind == "mask" for operand in (*call.sources, *call.results)]
        if any(are_masks):
            return next(iter(specialization.types.values())).size if specialization.types and all(are_masks) else 1
        return min(call.get_element_type(parameter).bits, get_mode_bits(list(specialization.constants.values())) or 64)

    def _probe_bits(self, operand_index: int, first: int, end: int) -> Iterator[list[Bytes]]:
        """Yield, for each probe, the result bits that change when bits `first` to `end` of a source are perturbed."""
        for probe in _PROBE_BYTES if end - first >= 8 else [None]:
            data = self.baseline[operand_index].copy()
            if probe is None:
                data[first // 8] ^= ((1 << (end - first)) - 1) << (first % 8)
            else:
                data[first // 8 : end // 8] = probe
            outcome = self.call.run(
                [*self.baseline[:operand_index], data, *self.baseline[operand_index + 1 :]], _INITIAL_BYTES[0]
            )
            yield [new ^ old for new, old in zip(outcome.data, self.outcome.data, strict=True)]

    def _find_dependencies(self, operand_index: int, first: int, end: int) -> None:
        """Bisect the bits `first` to `end` down to the blocks that affect a result, then probe each cell."""
        if not any(changed.any() for changes in self._probe_bits(operand_index, first, end) for changed in changes):
            return
        if blocks := (end - first) // (8 * BLOCK) // 2:
            self._find_dependencies(operand_index, first, first + blocks * 8 * BLOCK)
            self._find_dependencies(operand_index, first + blocks * 8 * BLOCK, end)
            return
        bits = self.get_cell_bits(self.call.sources[operand_index])
        for start in range(first, end, bits):
            for changes in self._probe_bits(operand_index, start, start + bits):
                for origins, changed in zip(self.origins, changes, strict=True):
                    byte_indices = np.flatnonzero(changed != 0)
                    flags = np.unpackbits(changed[byte_indices], bitorder="little").view(bool)
                    for bit in (8 * byte_indices[:, None] + np.arange(8)).ravel()[flags].tolist():
                        origins[bit].add((operand_index, start // bits))

    def _group_origins_by_cell(self, operand_index: int, bits: int) -> Mapping[int, set[Origin]]:
        cell_origins: dict[int, set[Origin]] = collections.defaultdict(set)
        for bit, origins in self.origins[operand_index].items():
            cell_origins[bit // bits] |= origins
        return cell_origins

    def _find_result_cell_bits(self, operand_index: int) -> int:
        """Return the cell width of a result. Elements whose halves have different origins are split."""
        bits = self.get_cell_bits(self.call.results[operand_index])
        for part_bits in (width for width in (8, 16, 32) if width < bits):
            cell_origins = dict(self._group_origins_by_cell(operand_index, part_bits))
            if any(
                (cell ^ 1) in cell_origins and cell_origins[cell].isdisjoint(cell_origins[cell ^ 1])
                for cell in cell_origins
            ):
                return part_bits
        return bits

    def _make_strip(self, parameter: Parameter, bits: int, last_used: int) -> Strip:
        element = self.call.get_element_type(parameter)
        type_label = (
            "bits" if bits == 1 else f"{bits} bits for each lane" if parameter.kind == "mask" else f"{bits}-bit parts"
        )
        type = element.name if bits == element.bits and parameter.kind != "mask" else type_label
        strip = Strip(parameter.name, _STORAGE_NAMES.get(parameter.kind, _GM), type, bits, 0)
        is_long = strip.is_in_memory or (bits == 1 and parameter.kind == "reg")
        length = (
            (last_used // strip.cells_per_block + 1) * strip.cells_per_block
            if is_long
            else 8 * self.call.get_size(parameter) // bits
        )
        return replace(strip, length=length, type="bytes" if type == "void" else type)

    def make_source_strip(self, operand_index: int) -> Strip:
        used = (
            cell
            for bit_origins in self.origins
            for origins in bit_origins.values()
            for source, cell in origins
            if source == operand_index
        )
        parameter = self.call.sources[operand_index]
        return self._make_strip(parameter, self.get_cell_bits(parameter), max(used, default=0))

    def make_result_strip(self, operand_index: int) -> Strip:
        parameter, bits = self.call.results[operand_index], self._find_result_cell_bits(operand_index)
        origins, data = self._group_origins_by_cell(operand_index, bits), self.outcome.data[operand_index]

        def unpack_cells(bytes: Bytes) -> Bytes:
            return np.unpackbits(bytes, bitorder="little").reshape(-1, bits)

        undefined = np.asarray(unpack_cells(self.undefined[operand_index] * np.uint8(0xFF)).any(axis=1))
        is_unchanged = unpack_cells(data ^ self.alternate_outcome.data[operand_index]).all(axis=1) & ~undefined
        element, values = self.call.get_element_type(parameter), unpack_cells(data)
        strip = self._make_strip(parameter, bits, int(np.flatnonzero(~is_unchanged).max(initial=0)))

        def make_cell(n: int) -> Cell:
            if undefined[n] or is_unchanged[n]:
                return Cell(text=UNDEFINED if undefined[n] else UNCHANGED)
            if n in origins:
                return Cell(tuple(sorted(origins[n])))
            raw = np.packbits(values[n], bitorder="little")
            is_element = bits == element.bits and element.numpy_name
            value = raw.view(element.dtype)[0] if is_element else int.from_bytes(raw.tobytes(), "little")
            return Cell(text=str(value).removesuffix(".0"))

        return replace(strip, cells=tuple(map(make_cell, range(strip.length))))

    def _accepts_offsets(self, pointer_offsets: Mapping[str, int]) -> bool:
        try:
            self.call.run(self.baseline, _INITIAL_BYTES[0], pointer_offsets)
        except KernelError:
            return False
        return True

    def describe_pointers(self) -> Iterator[str]:
        names_by_alignment = collections.defaultdict(list)
        for operand in self.call.ub_operands:
            names_by_alignment[
                next((n for n in (1, 2, 4, 8, 16) if self._accepts_offsets({operand.name: n})), BLOCK)
            ].append(operand.name)
            if start := self.call.get_start_offset(operand):
                yield f"{operand.name} points at +{start}"
            if increment := self.call.get_increment(operand, self.outcome):
                yield f"{operand.name} then moves by {increment} bytes"
        yield from (f"{', '.join(names)} must be {n}-byte aligned" for n, names in names_by_alignment.items() if n > 1)


def build_diagram(specialization: Specialization, name: str, values: Mapping[str, str]) -> Diagram:
    """Run the instruction and return its diagram. `values` override the example's arguments."""
    try:
        call = SampleCall(specialization, values)
        analysis = _DependencyAnalysis(call)
    except KernelError as error:
        finding = error.findings[-1]
        hint = f"; a diagram has {OPERAND_BUFFER_SIZE // 1024} KiB for each operand" * finding.code.endswith(
            ("bounds", "overrun")
        )
        raise NoMatchingSpecializationError(f"running it gives {finding.code}: {finding.message}{hint}") from None
    except (OverflowError, TypeError, ValueError) as error:
        raise NoMatchingSpecializationError(str(error)) from None
    sources = [analysis.make_source_strip(n) for n in range(len(call.sources))]
    results = [analysis.make_result_strip(n) for n in range(len(call.results))]
    return Diagram(call.format_call(name), [*call.notes, *analysis.describe_pointers()], sources, results)
