"""The `annotate` attributes with which the token passes and the headers classify functions for the IR passes."""

KERNEL, VECTOR_FUNCTION, DEVICE_FUNCTION = "ascsim.kernel", "ascsim.vf", "ascsim.device"
VF_ENTER, VF_LEAVE = "ascsim.vf_enter", "ascsim.vf_leave"
GM_ACCESS, UB_READ = "ascsim.gm_access", "ascsim.ub_read"
WARP_COLLECTIVE, UNDEFINED_RESULT = "ascsim.warp_collective", "ascsim.undefined_result"
SCALAR_WRITE = "ascsim.scalar_write"
