"""Byte compaction, shared by the register API and the tensor-level API."""

from ascsim import ir
from ascsim.state import byte_mask
from ascsim.state.layout.registers import VL

_TABLE_CHUNK_BYTES, _NATIVE_CHUNK_BYTES = (
    8,
    64,
)  # bytes per step: with a shuffle table, or with one compress instruction
_SHUFFLE_TABLE = [
    int.from_bytes(
        bytes(n for n in range(_TABLE_CHUNK_BYTES) if flags >> n & 1).ljust(_TABLE_CHUNK_BYTES, b"\xff"), "little"
    )
    for flags in range(1 << _TABLE_CHUNK_BYTES)
]


def _compress_chunk(chunk: ir.Value, chunk_mask: ir.Value) -> ir.Value:
    """Return the bytes of `chunk` whose bit is set in `chunk_mask`, followed by zeros."""
    if chunk.type.lanes == _NATIVE_CHUNK_BYTES:
        name = f"llvm.experimental.vector.compress.{chunk.type.suffix}"
        return ir.call(name, chunk.type, chunk, chunk_mask.bitcast(ir.boolean), ir.const(chunk.type, 0))
    indices = ir.load(
        chunk.type, ir.define_constant_array(ir.u64, _SHUFFLE_TABLE) + chunk_mask.cast(ir.u64) * _TABLE_CHUNK_BYTES
    )
    return ir.call("llvm.x86.ssse3.pshuf.b.128", ir.u8[16], chunk.resize(16), indices.resize(16))[:_TABLE_CHUNK_BYTES]


@ir.out_of_line(ir.u64, ir.u64, byte_mask.BYTE_MASK_TYPE)
def _compress_buffer(result: ir.Value, source: ir.Value, active: ir.Value) -> None:
    # LLVM scalarizes vector.compress unless the target has an instruction for it.
    size = (
        _TABLE_CHUNK_BYTES
        if ir.get_target().has_feature("avx2") and not ir.get_target().has_feature("avx512vbmi2")
        else _NATIVE_CHUNK_BYTES
    )
    mask_buffer, end = ir.allocate_stack_bytes(VL // 8), ir.LocalVariable(result)
    ir.store(mask_buffer, active)
    ir.store(result, ir.const(ir.u8[VL], 0))
    for start in ir.for_range(VL, step=_NATIVE_CHUNK_BYTES):
        for n in range(0, _NATIVE_CHUNK_BYTES, size):
            chunk_mask = ir.load(ir.unsigned(size), mask_buffer + start // 8 + n // 8)
            ir.store(end.value, _compress_chunk(ir.load(ir.u8[size], source + start + n), chunk_mask))
            end.value += ir.intrinsic("ctpop", chunk_mask.cast(ir.u64))


def compress_bytes(data: ir.Value, active: ir.Value) -> ir.Value:
    """Return the bytes of `data` selected by the byte mask `active`, followed by zeros."""
    source, result = ir.allocate_stack_bytes(VL), ir.allocate_stack_bytes(VL)
    ir.store(source, data)
    _compress_buffer(result, source, active)
    return ir.load(data.type, result)
