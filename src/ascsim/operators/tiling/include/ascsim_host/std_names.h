// Some of the vendor's headers make these names global, and host code relies on it.
#pragma once

#include "ascsim_host/prelude.h"

using std::make_shared, std::map, std::pair, std::string, std::to_string, std::unique_ptr, std::vector;
