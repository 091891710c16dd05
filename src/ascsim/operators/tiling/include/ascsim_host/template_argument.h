// The host form of the ASCENDC_TPL_* lists, which encodes template arguments as a tiling key.
#pragma once

#include "ascsim_host/generated_template_macros.h"
#include "ascsim_host/graph.h"

namespace ascsim::host {

struct TemplateParameter {
    const char* name;
    uint32_t bit_count;
    // Only for a UINT: its ASCENDC_TPL_UI_* mode and the values after it.
    std::initializer_list<uint64_t> values;
};

uint64_t EncodeTilingKey(std::initializer_list<TemplateParameter> parameters, std::initializer_list<uint64_t> arguments, const char* file, int line);

} // namespace ascsim::host

constexpr uint64_t INVALID_TILING_KEY = UINT64_MAX;

#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))
#define ASCENDC_TPL_DTYPE_DECL(name, ...) {#name, 8, {}}
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) {#name, 8, {}}
#define ASCENDC_TPL_FORMAT_DECL(name, ...) {#name, 8, {}}
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) {#name, 8, {}}
#define ASCENDC_TPL_BOOL_DECL(name, ...) {#name, 1, {}}
#define ASCENDC_TPL_UINT_DECL(name, bit_count, ...) {#name, bit_count, {__VA_ARGS__}}
#define ASCENDC_TPL_ARGS_DECL(type, ...) static const std::initializer_list<::ascsim::host::TemplateParameter> g_tilingDeclareParams{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::ascsim::host::EncodeTilingKey(g_tilingDeclareParams, {__VA_ARGS__}, __FILE__, __LINE__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
