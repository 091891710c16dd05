"""The core counts of the Ascend 950 (architecture dav-3510), and the limits of a launch."""

MAX_BLOCK_COUNT = 65535
VECTOR_CORES_PER_CUBE_CORE = 2
CUBE_CORE_COUNT = 32  # as reported to host code
VECTOR_CORE_COUNT = CUBE_CORE_COUNT * VECTOR_CORES_PER_CUBE_CORE
# The vector cores of the largest model of the 950, and so the number of blocks that can wait for each other.
MAX_RESIDENT_CORES = 72

WARP_SIZE = 32
MAX_THREAD_COUNT = 2048  # of a SIMT block
DEFAULT_LAUNCH_BOUND = 1024  # the thread limit of a SIMT function without `__launch_bounds__`
SIMT_UB_BYTES = 216 << 10  # the rest of UB is reserved, or is the data cache of the threads
