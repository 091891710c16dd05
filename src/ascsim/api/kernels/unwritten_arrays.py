"""Arrays whose bytes are undefined until a kernel writes them: workspaces, and outputs that must be written in full."""

import operator
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.sanitizer.definedness.gm_shadow_table import GmShadow

# Its bytes differ, so that no array of equal elements of up to 4 bytes holds it.
_UNWRITTEN_WORD = np.uint64(0xCDD1_CDD0_CDCF_CDCE)


class Workspace(np.ndarray[Any, np.dtype[np.uint8]]):
    """The user's part of a launch's workspace."""


class UnwrittenOutput(np.ndarray[Any, Any]):
    """The result of `mark_unwritten`. Views of it are not tracked."""

    shadow: GmShadow | None = None

    def find_first_unwritten(self) -> int | None:
        """Return the flat index of the first element that no checked launch has written in full, or None."""
        offset = self.shadow.find_first(0, self.nbytes, is_defined=False) if self.shadow else None
        return None if offset is None else offset // self.itemsize


def workspace(size: int = 0) -> Workspace:
    """Allocate a workspace of `size` bytes, undefined until written. `GetUserWorkspace` returns the same address."""
    if operator.index(size) < 0:
        raise ValueError(f"size must be non-negative, got {size}")
    return np.full(-(-size // 8), _UNWRITTEN_WORD).view(np.uint8)[:size].view(Workspace)


def mark_unwritten(array: Array) -> UnwrittenOutput:
    """Return a view of `array` to pass to kernels, for which its bytes are undefined until they write them."""
    output = array.view(UnwrittenOutput)
    output.shadow = GmShadow(array.nbytes)
    return output


def get_shadow(array: Array) -> GmShadow | None:
    """Return the shadow of the argument `array` for one launch, or None if all its bytes stay defined."""
    if not array.size:
        return None
    if isinstance(array, Workspace):
        return _infer_workspace_shadow(np.asarray(array).reshape(-1).view(np.uint8))
    return array.shadow if isinstance(array, UnwrittenOutput) else None


def _infer_workspace_shadow(data: Array) -> GmShadow:
    """Infer definedness from the contents, because Python code may have written the array since the last launch."""
    word_count, tail_size = divmod(data.size, 8)
    is_written = data[: 8 * word_count].view(np.uint64) != _UNWRITTEN_WORD
    shadow = GmShadow(data.size, is_workspace=True)
    shadow.load_bitmap((-is_written.view(np.uint8)).data)
    if is_written[-1:].any() or data[8 * word_count :].tobytes() != _UNWRITTEN_WORD.tobytes()[:tail_size]:
        shadow.mark_defined(8 * word_count, tail_size)
    return shadow
