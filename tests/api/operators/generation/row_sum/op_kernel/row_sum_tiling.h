#pragma once

#include <cstdint>

struct RowSumTiling {
    int64_t rows, columns, defect;
};
