#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

struct AccumulateTiling {
    int64_t count, scale, bias;
};

ASCENDC_TPL_ARGS_DECL(Accumulate, ASCENDC_TPL_BOOL_DECL(hasBias, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(hasBias, 0, 1)));
