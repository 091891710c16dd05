// The copy instructions with array or union parameters, which a signature cannot express.
#pragma once

union asc_ndim_pad_count_config {
    uint64_t config = 0;
    struct {
        uint8_t loop1_lp_count, loop1_rp_count, loop2_lp_count, loop2_rp_count;
        uint8_t loop3_lp_count, loop3_rp_count, loop4_lp_count, loop4_rp_count;
    };
};

ASCSIM_INLINE void asc_set_ndim_pad_count(const asc_ndim_pad_count_config& counts) { asc_set_ndim_pad_count(counts.config); }

union asc_store_atomic_config {
    uint64_t config = 0;
    struct {
        uint64_t atomic_type : 3, atomic_op : 2, reserved1 : 59;
    };
};

ASCSIM_INLINE void asc_get_store_atomic_config(asc_store_atomic_config& setting)
{
    uint16_t type, operation;
    AscendC::GetStoreAtomicConfig(type, operation);
    setting.atomic_type = type, setting.atomic_op = operation;
}

namespace AscendC {

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
using MultiCopyConfig = NdDmaConfig;
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

// isa/dma/nddma.py has the same layout.
template <uint8_t dim>
struct MultiCopyLoopInfo {
    uint64_t loopSrcStride[dim] = {};
    uint32_t loopDstStride[dim] = {}, loopSize[dim] = {};
    uint8_t loopLpSize[dim] = {}, loopRpSize[dim] = {};
};
template <class T, uint8_t dim>
struct MultiCopyParams {
    MultiCopyLoopInfo<dim> loopInfo;
    T constantValue;
};
template <uint8_t dim>
using NdDmaLoopInfo = MultiCopyLoopInfo<dim>;
template <class T, uint8_t dim>
using NdDmaParams = MultiCopyParams<T, dim>;

template <class T, uint8_t dim, const NdDmaConfig& config = kDefaultNdDmaConfig>
ASCSIM_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, dim>& params)
{
    ascsim::op::DataCopyNd<T, dim, config.isNearestValueMode, config.loopLpSize, config.loopRpSize>(
        dst, src, (const void*)&params.loopInfo, params.constantValue);
}

template <class T, template <class> class To, template <class> class From>
ASCSIM_INLINE void DataCopy(const To<T>& dst, const From<T>& src, const SliceInfo dstSlices[], const SliceInfo srcSlices[], uint32_t dims = 1)
{
    ascsim::op::DataCopySlices(dst, src, dstSlices, srcSlices, dims, &dst.ascsim_shape, &src.ascsim_shape);
}

}  // namespace AscendC
