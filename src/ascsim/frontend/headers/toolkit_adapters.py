"""C++ definitions of toolkit names that are other spellings of what ascsim models; see toolkit_names.py."""

from collections.abc import Iterator

# A raw intrinsic's distribution operand, and the member of Reg::LoadDist or Reg::StoreDist without its DIST_ prefix.
_LOAD_DISTRIBUTIONS = {"NORM": "NORM", "BLK": "BLK", "UNPK4_B8": "UNPACK4_B8"} | {
    f"{raw}_B{bits}": f"{member}_B{bits}"
    for raw, member, widths in (
        ("BRC", "BRC", (8, 16, 32)),
        ("DINTLV", "DINTLV", (8, 16, 32)),
        ("UNPK", "UNPACK", (8, 16, 32)),
        ("US", "US", (8, 16)),
        ("DS", "DS", (8, 16)),
        ("E2B", "E2B", (16, 32)),
    )
    for bits in widths
}
_STORE_DISTRIBUTIONS = {"PK4_B32": "PACK4_B32"} | {
    f"{raw}_B{bits}": f"{member}_B{bits}"
    for raw, member, widths in (
        ("NORM", "NORM", (8, 16, 32)),
        ("INTLV", "INTLV", (8, 16, 32)),
        ("ONEPT", "FIRST_ELEMENT", (8, 16, 32)),
        ("PK", "PACK", (16, 32, 64)),
    )
    for bits in widths
}
_LOAD = "template <class T, AscendC::Reg::LoadDist dist> ASCSIM_INLINE void vlds(ascsim::Registers<T>& dst,"
_STORE = "template <class T, AscendC::Reg::StoreDist dist> ASCSIM_INLINE void vsts(const ascsim::Registers<T>& src,"
_LOAD_TAG = "std::integral_constant<AscendC::Reg::LoadDist, dist>"
_STORE_TAG = "std::integral_constant<AscendC::Reg::StoreDist, dist>"
_UPDATE = "AscendC::Reg::PostLiteral::POST_MODE_UPDATE"

# By qualified name: the result type, the parameters, and the expression in namespace AscendC that gives the result.
_FUNCTIONS = {
    "set_vector_mask": ("void", "uint64_t high, uint64_t low", "SetVectorMask<uint8_t>(high, low)"),
    "set_mask_count": ("void", "", "SetMaskCount()"),
    "set_mask_norm": ("void", "", "SetMaskNorm()"),
    "set_atomic_none": ("void", "", "SetAtomicNone()"),
    "set_deqscale": ("void", "half scale", "SetDeqScale(scale)"),
    "get_sys_cnt": ("int64_t", "", "GetSystemCycle()"),
    "get_pc": ("int64_t", "", "GetProgramCounter()"),
    "get_ar": ("int64_t", "", "GetSpr<AscendC::SpecialPurposeReg::AR>()"),
    "asc_get_ar_spr": ("int64_t", "", "GetSpr<AscendC::SpecialPurposeReg::AR>()"),
    "nd_dma_dci": ("void", "", "NdDmaDci()"),
    "asc_ndim_copy_dci": ("void", "", "NdDmaDci()"),
    "AscendC::GetBlockIdxImpl": ("int64_t", "", "GetBlockIdx()"),
    "AscendC::GetSubBlockIdxImpl": ("int64_t", "", "GetSubBlockIdx()"),
    "AscendC::GetSubBlockNumImpl": ("int64_t", "", "GetSubBlockNum()"),
    "AscendC::GetTaskRationImpl": ("int64_t", "", "GetTaskRation()"),
}
# The simulator has no data cache and no instruction cache, and a barrier for the compiler changes no order in it.
_FUNCTIONS_WITHOUT_EFFECT = ("dcci", "dci", "dc_preload", "preload", "AscendC::Barrier", "AscendC::SetSyncBaseAddr")

_VENDOR_TYPES = {
    "AscendC::BoolInst": "template <bool b> struct BoolInst : std::bool_constant<b> { using Type = BoolInst; };",
    "AscendC::TrueType": "using TrueType = std::true_type;",
    "AscendC::FalseType": "using FalseType = std::false_type;",
    "AscendC::TBufId": "using TBufId = uint8_t;",
    "AscendC::TSCM": "template <TPosition position, int32_t depth = 1, auto mask = 0> "
    "using TSCM = TQueBind<position, TPosition::TSCM, depth, mask>;",
    "AscendC::SizeOfBits": "template <class T> struct SizeOfBits : "
    "std::integral_constant<uint32_t, ascsim::kElementBits<T>> {};",
    "AscendC::IsHalfByteDataType": "template <class T> constexpr bool IsHalfByteDataType() "
    "{ return ascsim::kElementBits<T> == 4; }",
    "AscendC::ConditionalMulti": "template <bool a, bool b, class A, class B, class C, class D> "
    "struct ConditionalMulti : std::conditional<a, std::conditional_t<b, A, B>, std::conditional_t<b, C, D>> {};",
    "AscendC::GetPadValueType": "template <class T> struct GetPadValueType { using Type = "
    "std::conditional_t<sizeof(T) == 1 && std::is_class_v<T> && !std::is_same_v<T, int4b_t>, uint8_t, T>; };",
    "AscendC::Reg::TypeGet": "template <class Element> struct TypeGet { using T = ascsim::Registers<Element>; };",
    "AscendC::Std::IsNotSame": "template <class T, class U> using IsNotSame = bool_constant<!is_same_v<T, U>>;",
    "AscendC::Std::ignore": "using std::ignore;",
    "AscendC::Std::remove_cvref": "template <class T> struct remove_cvref { using type = remove_cvref_t<T>; };",
    "AscendC::Std::is_one_of": "template <class... T> using is_one_of = bool_constant<is_one_of_v<T...>>;",
    "AscendC::Std::is_tuple": "template <class T> using is_tuple = bool_constant<ascsim::is_tuple<T>>;",
    "AscendC::Std::is_tuple_v": "template <class T> constexpr bool is_tuple_v = ascsim::is_tuple<T>;",
    "conditional": "using std::conditional;",
    **{f"AscendC::mx_fp8_{name}_t": f"struct mx_fp8_{name}_t {{}};" for name in ("e5m2", "e4m3", "e8m0")},
}


def iterate_definitions() -> Iterator[tuple[str, str]]:
    """Yield each qualified name with its definition, which belongs in the namespace of that name."""
    yield from _VENDOR_TYPES.items()
    for name, (result, parameters, call) in _FUNCTIONS.items():
        yield name, f"ASCSIM_INLINE {result} {name.rpartition('::')[2]}({parameters}) {{ return AscendC::{call}; }}"
    for name in _FUNCTIONS_WITHOUT_EFFECT:
        yield name, f"template <class... A> ASCSIM_INLINE void {name.rpartition('::')[2]}(const A&...) {{}}"
    for enumeration, members in (("LoadDist", _LOAD_DISTRIBUTIONS), ("StoreDist", _STORE_DISTRIBUTIONS)):
        type_name = f"AscendC::Reg::{enumeration}"
        for name, member in members.items():
            yield name, f"constexpr std::integral_constant<{type_name}, {type_name}::DIST_{member}> {name}{{}};"
    load, store, mask = "AscendC::Reg::LoadAlign", "AscendC::Reg::StoreAlign", "const vector_bool& mask"
    for parameters, call in (
        (f"__ubuf__ T* src, int32_t offset, {_LOAD_TAG}", "<T, dist>(dst, src + offset)"),
        (f"__ubuf__ T*& src, int32_t stride, {_LOAD_TAG}, RawUpdate", f"<T, {_UPDATE}, dist>(dst, src, stride)"),
        (
            f"ascsim::Registers<T>& odd, __ubuf__ T* src, int32_t offset, {_LOAD_TAG}",
            "<T, dist>(dst, odd, src + offset)",
        ),
    ):
        yield "vlds", f"{_LOAD} {parameters}) {{ {load}{call}; }}"
    for parameters, call in (
        (f"__ubuf__ T* dst, int32_t offset, {_STORE_TAG}, {mask}", "<T, dist>(dst + offset, src, mask)"),
        (
            f"__ubuf__ T*& dst, int32_t stride, {_STORE_TAG}, {mask}, RawUpdate",
            f"<T, {_UPDATE}, dist>(dst, src, stride, mask)",
        ),
    ):
        yield "vsts", f"{_STORE} {parameters}) {{ {store}{call}; }}"
