// Every primitive.
#pragma once

#include "ir/ops/attention.h"
#include "ir/ops/bit_cast.h"
#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/fft.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/narrow_matmul.h"
#include "ir/ops/positions.h"
#include "ir/ops/quantize_rows.h"
#include "ir/ops/region.h"
#include "ir/ops/rows.h"
#include "ir/ops/sources.h"
