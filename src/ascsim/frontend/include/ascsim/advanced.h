// Overloads of the high-level API that a signature cannot express: assigned tensors, and braced arrays.
#pragma once

namespace AscendC {

// The 950 sorts the scores in place.
template <class T>
ASCSIM_INLINE void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) { concat = src; }

template <class T, bool suspend_when_exhausted = false>
ASCSIM_INLINE void MrgSort(
    const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4], uint32_t sorted_counts[4], uint16_t valid_bits,
    int32_t repeat_count)
{
    MrgSort(dst, src, MrgSort4Info(lengths, suspend_when_exhausted, valid_bits, repeat_count));
    if constexpr (suspend_when_exhausted) {
        uint16_t counts[4];
        GetMrgSortResult(counts[0], counts[1], counts[2], counts[3]);
        for (int n = 0; n < 4; ++n) sorted_counts[n] = counts[n];
    }
}

using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];

template <uint16_t rounds = 7, class T, class Amount = PhiloxRandomParams>
ASCSIM_INLINE void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter, const Amount& amount)
{
    PhiloxRandom<rounds, T>(dst, &key[0], &counter[0], amount);
}

// The 950's softmaxes read only srcM and srcK, so the fields that divide the work are left at 0.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(
    const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t, bool = false, bool = false, bool = false, bool = false)
{
    return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

template <class Source, class Target>
struct TransDataParams {
    Source srcLayout;
    Target dstLayout;
};

template <const TransDataConfig&, class... Named, class... Operands>
ASCSIM_INLINE void TransData(const Operands&...) { ascsim::op::report_unsupported("TransData"); }

}  // namespace AscendC
