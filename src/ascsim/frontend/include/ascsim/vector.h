// Overloads of the tensor-level vector API that a signature cannot express: tensor lists and operators.
#pragma once

namespace AscendC {

struct BinaryDefaultType {};
inline constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

// The 950 ignores the template argument `mode` of GatherMask.
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
inline constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V1, defaultGahterMaskMode = defaultGatherMaskMode;

template <class T, class U, GatherMaskMode mode>
ASCSIM_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool is_counted,
                              uint32_t count, const GatherMaskParams& params, uint64_t& kept_count)
{
    GatherMask(dst, src, pattern, is_counted, count, params, kept_count);
}
template <class T, GatherMaskMode mode>
ASCSIM_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool is_counted,
                              uint32_t count, const GatherMaskParams& params, uint64_t& kept_count)
{
    GatherMask(dst, src, pattern, is_counted, count, params, kept_count);
}

template <class T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() {}
    MrgSortSrcList(LocalTensor<T> a, LocalTensor<T> b, LocalTensor<T> c, LocalTensor<T> d) : src1(a), src2(b), src3(c), src4(d) {}
};

template <class T>
ASCSIM_INLINE void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params)
{
    MrgSort(dst, src.src1, src.src2, src.src3, src.src4, params);
}

template <class T>
ASCSIM_INLINE void TransDataTo5HD(
    const LocalTensor<T> (&dst)[NCHW_CONV_ADDR_LIST_SIZE], const LocalTensor<T> (&src)[NCHW_CONV_ADDR_LIST_SIZE],
    const TransDataTo5HDParams& params)
{
    uint64_t targets[NCHW_CONV_ADDR_LIST_SIZE], sources[NCHW_CONV_ADDR_LIST_SIZE];
    for (int n = 0; n < NCHW_CONV_ADDR_LIST_SIZE; ++n) {
        targets[n] = uint64_t(dst[n].ascsim_address), sources[n] = uint64_t(src[n].ascsim_address);
    }
    TransDataTo5HD<T>(targets, sources, params);
}

// These may also name the type of their scalar, before isSetMask.
#define ASCSIM_TYPED_SCALAR(Name)                                                                                \
    template <class T, class U, bool isSetMask = true, class Scalar>                                             \
    ASCSIM_INLINE std::enable_if_t<std::is_convertible_v<Scalar, U>> Name(                                       \
        const LocalTensor<T>& dst, const LocalTensor<T>& src, Scalar scalar, int32_t count)                      \
    {                                                                                                            \
        Name<PrimT<T>, isSetMask>(dst, src, U(scalar), count);                                                   \
    }                                                                                                            \
    template <class T, class U, bool isSetMask = true, class Scalar, class Mask, class... Rest>                  \
    ASCSIM_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Scalar scalar, Mask mask,      \
                            uint8_t repeats, const UnaryRepeatParams& strides, Rest... rest)                     \
    {                                                                                                            \
        Name<PrimT<T>, isSetMask>(dst, src, U(scalar), mask, repeats, strides, rest...);                         \
    }
ASCSIM_TYPED_SCALAR(Adds) ASCSIM_TYPED_SCALAR(Muls) ASCSIM_TYPED_SCALAR(Maxs) ASCSIM_TYPED_SCALAR(Mins)
ASCSIM_TYPED_SCALAR(LeakyRelu) ASCSIM_TYPED_SCALAR(ShiftLeft) ASCSIM_TYPED_SCALAR(ShiftRight)
#undef ASCSIM_TYPED_SCALAR

// The vendor's inner function, which operators call with lists of pointers or of addresses.
template <class T>
ASCSIM_INLINE void TransDataTo5HDImpl(uint64_t* dst, uint64_t* src, const TransDataTo5HDParams& params) { TransDataTo5HD<T>(dst, src, params); }
template <class T>
ASCSIM_INLINE void TransDataTo5HDImpl(__ubuf__ T** dst, __ubuf__ T** src, const TransDataTo5HDParams& params)
{
    TransDataTo5HD<T>((uint64_t*)dst, (uint64_t*)src, params);
}

// `dst = a + b` works on all of dst, and a comparison on all of its sources. LocalTensor's `=` calls ascsim_store.
#define ASCSIM_OPERATOR(symbol, Name, call)                                                            \
    template <class T>                                                                                 \
    struct Pending##Name {                                                                             \
        LocalTensor<T> a, b;                                                                           \
        template <class U>                                                                             \
        ASCSIM_INLINE void ascsim_store(const LocalTensor<U>& dst) const { call; }                     \
    };                                                                                                 \
    template <class T>                                                                                 \
    ASCSIM_INLINE Pending##Name<T> operator symbol(const LocalTensor<T>& a, const LocalTensor<T>& b) { return {a, b}; }
#define ASCSIM_ARITHMETIC(symbol, Name) ASCSIM_OPERATOR(symbol, Name, Name(dst, a, b, dst.GetSize()))
#define ASCSIM_RELATION(symbol, Name) ASCSIM_OPERATOR(symbol, Name, Compare(dst, a, b, CMPMODE::Name, a.GetSize()))

ASCSIM_ARITHMETIC(+, Add) ASCSIM_ARITHMETIC(-, Sub) ASCSIM_ARITHMETIC(*, Mul) ASCSIM_ARITHMETIC(/, Div)
ASCSIM_ARITHMETIC(&, And) ASCSIM_ARITHMETIC(|, Or)
ASCSIM_RELATION(<, LT) ASCSIM_RELATION(>, GT) ASCSIM_RELATION(==, EQ)
ASCSIM_RELATION(<=, LE) ASCSIM_RELATION(>=, GE) ASCSIM_RELATION(!=, NE)

#undef ASCSIM_RELATION
#undef ASCSIM_ARITHMETIC
#undef ASCSIM_OPERATOR

}  // namespace AscendC
