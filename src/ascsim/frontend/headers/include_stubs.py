"""Stubs for the vendor's include paths. Most are empty, because `kernel.h` declares the whole kernel API."""

import re


def _expand_paths(directory: str, names: str, pattern: str = "{}") -> list[str]:
    return [f"{directory}{pattern.format(name)}.h" for name in names.split()]


_VECTOR = """bilinearinterpolation binary binary_scalar brcb cmpsel createvecindex duplicate gather gather_mask mulcast
    reduce scatter ternary_scalar transpose unary vconv vpadding"""
_OPERATOR = """atomic block_sync cache common conv2d data_copy determine_compute_sync dump_tensor fixpipe gemm limits
    list_tensor mm mm_bitmode proposal scalar set_atomic swap_mem sys_var utils"""
_REGISTER = """addrreg common copy datacopy gather_mask histograms maskreg membar pack struct vec_arange vec_binary
    vec_binary_scalar vec_cmpsel vec_duplicate vec_fused vec_reduce vec_ternary_scalar vec_unary vec_vconv"""
_STRUCTS = "aipp binary brcb conv2d data_copy fixpipe gather mm proposal transpose unary vdeq"
_BASIC = [
    *_expand_paths("", _VECTOR, "kernel_operator_vec_{}_intf"),
    *_expand_paths("", _OPERATOR, "kernel_operator_{}_intf"),
    *_expand_paths("", "basic cube operator prof_trace vec", "kernel_{}_intf"),
    *_expand_paths("", "base_types common event log macros tensor tpipe type utils", "kernel_{}"),
    *_expand_paths("", "coord layout tensor_trait", "kernel_operator_{}"),
    *_expand_paths("", _STRUCTS, "kernel_struct_{}"),
    *_expand_paths("reg_compute/", _REGISTER, "kernel_reg_compute_{}_intf"),
    *_expand_paths("reg_compute/", "kernel_reg_compute_intf kernel_reg_compute_utils"),
    *_expand_paths("micro_api/", "kernel_micro_intf"),
    *_expand_paths("core_mng/roc/", "cube_group group_barrier", "kernel_operator_{}_intf"),
]
_C_FAMILIES = """atomic cache_ctrl cube_compute cube_datamove misc scalar_compute sync sys_var vector_compute
    vector_datamove"""
_SIMT = """asc_bf16 asc_fp16 asc_fp8 asc_simt common_functions cooperative_groups cpp/kernel_simt_intf
    device_atomic_functions device_functions device_sync_functions device_types device_warp_functions math_constants
    math_functions vector_functions"""
_PLATFORM = """platform_ascendc platform/platform_ascendc platform/soc_spec tiling/platform/platform_ascendc
    utils/tiling/platform/platform_ascendc"""
# operators/tiling/library generates it.
TILING_LIBRARY_HEADER = "ascsim_tiling_library.h"
_PLATFORM_STUB = """#include "ascsim/platform.h"
#if defined(ASCSIM_ANY_PARAMETERS) && !defined(DT_FLOAT)  // it needs the prelude, and has DT_ enumerators
#include "ascsim/generated_matmul_tiling.h"
#endif
"""
_HIGH_LEVEL = {
    "activation": """geglu gelu logsoftmax reglu sigmoid silu simplesoftmax softmax softmax_utils softmaxflash
        softmaxflashv2 softmaxflashv3 softmaxgrad swiglu swish""",
    "filter": "dropout",
    "index": "arithprogression",
    "math": """acos acosh asin asinh atan atanh axpy bitwise_and bitwise_not bitwise_or bitwise_xor ceil clamp cos cosh
        cumsum digamma erf erfc exp floor fma fmod frac hypot is_finite is_inf is_nan lgamma log logical_and
        logical_ands logical_not logical_or logical_ors logical_xor philox power rint round sign sin sincos sinh tan
        tanh trunc where xor""",
    "normalization": """batchnorm deepnorm groupnorm layernorm layernormgrad layernormgradbeta normalize rmsnorm
        welfordfinalize""",
    "pad": "broadcast kernel_operator_pad_intf pad",
    "quantization": "antiquantize ascend_antiquant ascend_dequant ascend_quant dequantize quantize",
    "reduce": "mean reduce reduce_common reduce_xor_sum sum",
    "select": "selectwithbytesmask",
    "sort": "sort topk",
    "transpose": "confusion_transpose transdata",
    "utils": "init_global_memory",
}

STUB_NAMES = [
    *(
        name
        for root in ("", "lib/", "adv_api/")
        for family, names in _HIGH_LEVEL.items()
        for pattern in ("{}", "{}_utils", "kernel_operator_{}_intf")
        for name in _expand_paths(f"{root}{family}/", names, pattern)
    ),
    *_expand_paths("", "kernel_operator cpu_debug_launch kernel_tiling/kernel_tiling tensor_api/tensor"),
    *_BASIC,
    *(f"basic_api/{name}" for name in _BASIC),
    *_expand_paths("c_api/", "asc_simd utils_intf utils/enum utils/union"),
    *_expand_paths("c_api/", _C_FAMILIES, "{0}/{0}"),
    *_expand_paths("c_api/reg_compute/", "convert load store vector", "reg_{}"),
    *_expand_paths("simt_api/", _SIMT),
    *_expand_paths(
        "simt_api/cpp/", "atomic bessel cast cmp common math transcendental warp_level", "kernel_simt_{}_intf"
    ),
    *_expand_paths("utils/", "common_types base/sys_constants base/sys_macros"),
    *_expand_paths("utils/debug/", "assert dump printf time", "asc_{}"),
    *_expand_paths("utils/std/", "algorithm cmath tuple type_traits utility"),
    *_expand_paths("lib/", "matmul_intf matmul/matmul matmul/tiling matrix/matmul/matmul"),
    *_expand_paths(
        "adv_api/",
        "kernel_api matmul/matmul matmul/matmul_client matmul/matmul_config matmul/matmul_intf matmul/tiling",
    ),
]

# The host API is declared only in files that include it. Those may be plain C++, which has no prelude.
HOST_STUBS = {
    **dict.fromkeys(_expand_paths("acl/", "acl acl_base acl_rt acl_op acl_mdl"), '#include "ascsim/acl.h"\n'),
    "acl/acl_prof.h": '#include "ascsim/acl_prof.h"\n',
    **dict.fromkeys(_expand_paths("", _PLATFORM), _PLATFORM_STUB),
    **dict.fromkeys(
        (f"{directory}tiling_api.h" for directory in ("", "adv_api/", "lib/", "tiling/")),
        f'{_PLATFORM_STUB}#include "{TILING_LIBRARY_HEADER}"\n',
    ),
    **dict.fromkeys(_expand_paths("", "tikicpulib stub_def kern_fwk"), '#include "ascsim/kernel_tests.h"\n'),
    "torch_npu/csrc/core/npu/NPUStream.h": '#include "ascsim/torch_npu.h"\n',
    "securec.h": '#include "ascsim/secure_c.h"\n',
    "register/tilingdata_base.h": (
        '#include "ascsim/host_tiling.h"\nnamespace optiling {}\nusing namespace optiling;  // global for a kernel\n'
    ),
}

# `assert` depends on NDEBUG, which is defined after the prelude.
ASSERT_STUBS = dict.fromkeys(
    _expand_paths("", "kernel_operator c_api/asc_simd utils/debug/asc_assert"), '#include "ascsim/assertion.h"\n'
)

# These declare names that can conflict with an operator's own, so the prelude omits them.
OPT_IN_STUBS = {
    **dict.fromkeys(
        _expand_paths("", "ascendc/host_api/tiling tiling utils/tiling", "{}/template_argument"),
        '#include "ascsim/generated_type_ids.h"\n',
    ),
    **{name: '#include "ascsim/matmul.h"\n' for name in STUB_NAMES if name.endswith(("/matmul.h", "/matmul_intf.h"))},
    **{name: "namespace ascsim_simt_api {}\n" for name in STUB_NAMES if name.startswith("simt_api/")},
}

# The toolkit has thousands of other headers, and each has several paths. These are recognized by their form.
_FAMILIES = "|".join([*_HIGH_LEVEL, "broadcast", "conv", "conv_backprop", "hccl", "hcomm", "matmul", "matrix"])
_TOOLKIT_HEADER = re.compile(
    rf"""(?:\.\./)*(?:[\w-]+/)*(?:
        (?:(?:adv|basic|c|highlevel|micro|simt)_api|reg_compute|dav_\w+|tikcfw|(?:lib|tiling)/(?:{_FAMILIES})
           |register|utils/(?:base|debug|std))/(?:\w+/)*\w+
        | kernel_(?:operator|micro|reg|simt|struct|tensor|tpipe|utils)(?:_\w+)?
        | kernel_(?:check|common|event|log|macros|pop_stack_buffer|scalar|scalar_convert|tiling|type|\w+_intf)
        | (?:asc|sys)_(?:assert|bf16|constants|dump|fp16|fp8|macros|printf|simd|simt|time)
        | (?:platform_ascendc|template_argument|tiling_api|matmul_intf|acl/acl(?:_rt|_base|_prof)?)
    )\.h""",
    re.VERBOSE,
)


def find_stub_text(name: str) -> str | None:
    """Return the text for the include `name` if it has the form of a toolkit header's, and otherwise None."""
    if not _TOOLKIT_HEADER.fullmatch(name):
        return None
    file_name = name.rpartition("/")[2]
    if "_tiling" in file_name and file_name != "kernel_tiling.h":
        return HOST_STUBS["tiling/tiling_api.h"]
    if "simt_api/" in name:
        return OPT_IN_STUBS["simt_api/asc_simt.h"]
    stubs = HOST_STUBS | ASSERT_STUBS | OPT_IN_STUBS
    return next((text for path, text in stubs.items() if path.rpartition("/")[2] == file_name), "")
