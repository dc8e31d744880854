#pragma once

#include "anyshape/dtype.h"
#include "anyshape/engine.h"
#include "anyshape/error.h"
#include "anyshape/options.h"
#include "anyshape/tensor.h"
