// The precompiled header. It holds only names in the vendor's namespaces, since every host source sees it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ascsim_host/contexts.h"
#include "ascsim_host/op_def.h"
#include "ascsim_host/platform.h"
#include "ascsim_host/securec.h"
