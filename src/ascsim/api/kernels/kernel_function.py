"""A kernel or a VF of a loaded module, as a Python callable."""

import ctypes
import functools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascsim.api.instructions.call_sites import get_call_site
from ascsim.api.kernels import argument_marshalling, tensor_lists
from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.kernels.entry_table import EntryParameter, EntrySignature
from ascsim.api.kernels.plain_arguments import PlainArguments, format_argument_name
from ascsim.api.kernels.unwritten_arrays import Workspace, get_shadow
from ascsim.formats.element_types import uint8_t
from ascsim.report.errors import raise_or_warn
from ascsim.report.findings import collect_findings
from ascsim.runtime.execution.launch import Launch, LaunchConfig
from ascsim.runtime.settings import Settings
from ascsim.sanitizer.bounds.write_watch import WriteWatch
from ascsim.sanitizer.definedness.gm_shadow_table import GmShadowTable
from ascsim.sanitizer.messages.undefined_data import make_undefined_result_fault
from ascsim.state.allocation_table import Allocation, AllocationTable
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault

_make_config = functools.lru_cache(256)(LaunchConfig)
_GM_ADDR = EntryParameter("uint8_t", uint8_t, "u", 1, is_const=False, is_pointer=True)


@dataclass
class _Buffer:
    """An array in global memory, with the caller's `value` that it is a view of."""

    name: str
    array: Array
    value: Any
    address: int
    size: int

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)

    @property
    def allocation(self) -> Allocation:
        return Allocation(self.address, self.size, self.name)


def _list_buffers(index: int, array: Array, value: Any) -> list[_Buffer]:
    """Return the buffer that argument `index` points to, followed by its tensors if it is a list."""
    name = format_argument_name(index)
    entries = [(f"the workspace ({name})" if isinstance(array, Workspace) else name, array, value)]
    if isinstance(array, tensor_lists.TensorList):
        entries = [(f"the tensor list descriptor of {name}", array, value)]
        entries += [(f"tensor {n} of {name}", tensor, value[n]) for n, tensor in enumerate(array.tensors)]
    return [_Buffer(name, array, value, array.ctypes.data, array.nbytes) for name, array, value in entries]


class Function:
    """`kernel[blocks](...)` or `kernel[blocks, ub_bytes](...)` launches a kernel; `vf(...)` runs a VF alone."""

    def __init__(
        self,
        signature: EntrySignature,
        settings: Settings,
        module: Any,
        *,
        reads_parameter_block: bool,
        reads_tensor_lists: bool,
    ) -> None:
        self.signature, self.settings, self._module = signature, settings, module
        self._reads_parameter_block, self._reads_tensor_lists = reads_parameter_block, reads_tensor_lists
        self._plain_arguments: PlainArguments | None = None  # created by the first valid launch

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, since code addresses are valid in one process only."""
        return type(self._module).instantiate, (self._module, self.signature.name)

    def __repr__(self) -> str:
        role = {True: "kernel", False: "VF", None: "function"}[self.signature.is_kernel]
        return f"<{role} {self.signature}>"

    def __getitem__(self, configuration: int | tuple[int, int]) -> Callable[..., None]:
        if type(configuration) is int and self.signature.is_kernel:
            return functools.partial(self._launch, _make_config(configuration))
        name = self.signature.name
        if self.signature.is_kernel is False:
            raise TypeError(f"{name} is a VF, which runs on one core: call it as {name}(...)")
        numbers = configuration if isinstance(configuration, tuple) else (configuration,)
        if not 1 <= len(numbers) <= 2:
            raise TypeError(f"expected {name}[blocks](...) or {name}[blocks, ub_bytes](...), got {configuration!r}")
        ub_bytes = operator.index(numbers[1]) if len(numbers) == 2 else 0
        return functools.partial(self._launch, LaunchConfig(operator.index(numbers[0]), ub_bytes))

    def _launch(self, config: LaunchConfig, /, *values: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        if self._plain_arguments and not keywords and (plain := self._plain_arguments.try_pack(values)):
            packed, table = plain
            faults = Launch(self.signature.code, packed.buffer_info()[0], config, self.settings, table).run()
            if faults or self.settings.trace_session:
                _report_faults(faults, self.settings)
            return
        argument_bytes, arrays = self._marshal_arguments(values, keywords)
        if self.signature.is_kernel and not self._reads_parameter_block:
            self._plain_arguments = self._plain_arguments or PlainArguments(self.signature.parameters or ())
            self._plain_arguments.accept_dtypes(values)
        buffers = {index: _list_buffers(index, array, values[index]) for index, array in arrays.items()}
        _report_faults(self._run_launch(config, argument_bytes, buffers), self.settings)

    def _run_launch(
        self, config: LaunchConfig, argument_bytes: list[bytes], buffers: dict[int, list[_Buffer]]
    ) -> list[Fault]:
        __tracebackhide__ = True
        all_buffers = [buffer for group in buffers.values() for buffer in group]
        allocations = [buffer.allocation for buffer in all_buffers]
        packed = ctypes.create_string_buffer(sum(map(len, argument_bytes)))
        if self._reads_parameter_block and all(parameter.is_pointer for parameter in self.signature.parameters or ()):
            config = replace(config, parameters_address=ctypes.addressof(packed))
            allocations.append(Allocation(config.parameters_address, len(packed), "the arguments"))
        table = AllocationTable(allocations)
        # Only a kernel is compiled to accept tags in unqualified pointers.
        pointers = table.make_pointers() if self.signature.is_kernel else {each: each.address for each in allocations}
        for index, (buffer, *tensors) in buffers.items():
            argument_bytes[index] = pointers[buffer.allocation].to_bytes(8, "little")
            if isinstance(buffer.array, Workspace):
                config = replace(config, workspace_address=buffer.address)
            elif isinstance(buffer.array, tensor_lists.TensorList):
                tensor_lists.set_addresses(buffer.array, [pointers[tensor.allocation] for tensor in tensors])
        packed.raw = b"".join(argument_bytes)
        read_only = [buffer.addresses for buffer in all_buffers if not buffer.array.flags.writeable]
        torch_buffers = [buffer for buffer in all_buffers if argument_marshalling.is_torch_tensor(buffer.value)]
        watch = None
        if read_only or torch_buffers:
            watch = WriteWatch(read_only, [buffer.addresses for buffer in all_buffers if buffer.array.flags.writeable])
        shadows = {buffer.address: shadow for buffer in all_buffers if (shadow := get_shadow(buffer.array))}
        launch = Launch(
            self.signature.code,
            ctypes.addressof(packed),
            config,
            self.settings,
            table,
            watch,
            GmShadowTable(shadows) if shadows else None,
        )
        try:
            return launch.run()
        finally:
            for buffer in torch_buffers:
                if watch and watch.is_written(buffer.addresses):
                    argument_marshalling.increment_version(buffer.value)

    def __call__(self, /, *values: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        name = self.signature.name
        if self.signature.is_kernel:
            raise TypeError(f"{name} is a kernel: specify the block count, as in {name}[8](...)")
        argument_bytes, arrays = self._marshal_arguments(values, keywords)
        site = get_call_site(sys._getframe(1))
        core = CoreInstance.acquire(self.settings.check, self.settings.auto_sync)
        try:
            pointers = _copy_to_ub(core, arrays, site)
            for index, pointer in pointers.items():
                argument_bytes[index] = pointer.to_bytes(8, "little")
            packed = b"".join(argument_bytes)
            launch = Launch(
                self.signature.code, _get_address(packed), LaunchConfig(1), self.settings, AllocationTable()
            )
            faults = launch.run(core)
            if not launch.has_failed:
                faults += _copy_from_ub(core, arrays, values, pointers, site)
        except Fault as fault:
            faults = [fault]
        finally:
            core.release()
        _report_faults(faults, self.settings)

    def _marshal_arguments(
        self, values: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[list[bytes], dict[int, Array]]:
        """Return the bytes of each argument, with null for pointers, and the arrays of the pointers by index."""
        __tracebackhide__ = True
        signature = self.signature
        if keywords:
            raise TypeError(f"{signature} takes positional arguments only, got the keyword {next(iter(keywords))!r}")
        if signature.parameters is None:
            raise TypeError(
                f"{signature.name} is a template, in a namespace or overloaded: select one with instantiate()"
            )
        if not signature.code.body:
            raise TypeError(f"{signature} has a parameter that cannot be constructed from Python")
        undeclared = (_GM_ADDR,) * (len(values) - len(signature.parameters)) if self._reads_parameter_block else ()
        parameters = (*signature.parameters, *undeclared)
        if len(values) != len(parameters):
            raise TypeError(f"{signature} takes {len(parameters)} arguments, got {len(values)}")
        argument_bytes = []
        arrays: dict[int, Array] = {}
        for index, (parameter, value) in enumerate(zip(parameters, values, strict=True)):
            try:
                argument_bytes.append(
                    bytes(8) if parameter.is_pointer else argument_marshalling.marshal_value(parameter, value)
                )
                if parameter.is_pointer and tensor_lists.is_tensor_list(value) and signature.is_kernel is not False:
                    if not self._reads_tensor_lists:
                        tensor_lists.require_untyped_pointer(parameter)
                    arrays[index] = tensor_lists.build_descriptor(parameter, value)
                elif parameter.is_pointer and value is not None:
                    arrays[index] = argument_marshalling.marshal_pointer(parameter, value)
            except (TypeError, ValueError, OverflowError) as error:
                raise type(error)(f"argument {index + 1} of {signature.name} ({parameter}): {error}") from None
        return argument_bytes, arrays


def _get_address(data: bytes) -> int:
    return ctypes.c_void_p.from_buffer(ctypes.c_char_p(data)).value or 0


def _copy_to_ub(core: CoreInstance, arrays: dict[int, Array], site: int) -> dict[int, int]:
    """Copy `arrays` to UB and return their pointers. An array passed twice is one buffer, for in-place VFs."""
    pointers: dict[int, int] = {}
    for index, array in arrays.items():
        alias_index = next((other for other in pointers if np.may_share_memory(array, arrays[other])), None)
        if alias_index is None:
            pointers[index] = core.allocate_buffer(array.nbytes, site, f"argument {index + 1}")
            core.write_defined_bytes(pointers[index], array)
        elif (array.ctypes.data, array.nbytes) == (arrays[alias_index].ctypes.data, arrays[alias_index].nbytes):
            pointers[index] = pointers[alias_index]
        else:
            raise ValueError(
                f"arguments {alias_index + 1} and {index + 1} overlap partially; pass the same array, or a copy"
            )
    return pointers


def _copy_from_ub(
    core: CoreInstance, arrays: dict[int, Array], values: Sequence[Any], pointers: dict[int, int], site: int
) -> list[Fault]:
    faults = []
    for index, array in arrays.items():
        if array.flags.writeable and array.size:
            begin = pointers[index] & 0xFFFFFFFF
            target, result = array.reshape(-1).view(np.uint8), core.ub[begin : begin + array.nbytes]
            if argument_marshalling.is_torch_tensor(values[index]) and not np.array_equal(target, result):
                argument_marshalling.increment_version(values[index])
            target[:] = result
            if fault := make_undefined_result_fault(
                core, begin, array.nbytes, array.itemsize, f"argument {index + 1}", site
            ):
                faults.append(fault)
    return faults


def _report_faults(faults: list[Fault], settings: Settings) -> None:
    __tracebackhide__ = True
    if settings.trace_session:
        settings.trace_session.write_page(faults)
    if faults:
        raise_or_warn(collect_findings(faults, settings.suppressions))
