// The whole kernel API. This file is precompiled and precedes every source file.
#pragma once

// clang-format off
#include "ascsim/base.h"
#include "ascsim/qualifiers.h"
#include "ascsim/library_overloads.h"
#include "ascsim/scalar_functions.h"
#include "ascsim/generated_types.h"
#include "ascsim/generated_forms.h"
#include "ascsim/registers.h"
#include "ascsim/intrinsics.h"
#include "ascsim/scope.h"
#include "ascsim/sync.h"
#include "ascsim/simt_launch.h"
#include "ascsim/launch.h"
#include "ascsim/common.h"
#include "ascsim/std.h"
#include "ascsim/layout.h"
#include "ascsim/tensor.h"
#include "ascsim/copies.h"
#include "ascsim/vector.h"
#include "ascsim/advanced.h"
#include "ascsim/queue.h"
#include "ascsim/print.h"
#include "ascsim/group_barrier.h"
#include "ascsim/unsupported.h"
#include "ascsim/generated_unsupported.h"
#include "ascsim/tiling.h"
#include "ascsim/toolkit_utilities.h"
#include "ascsim/generated_macros.h"
// clang-format on

// This stays last: from here on, the qualifiers that the rewriter looks for survive preprocessing.
#include "ascsim/markers.h"
