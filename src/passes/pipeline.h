#pragma once

#include "ir/model.h"

namespace anyshape {

/// Takes the graphs of a model from a front end to the form that plans and engine files hold.
///
/// Two environment variables, each a comma-separated list of pass names or "all", help to debug:
/// ANYSHAPE_TRACE prints the graph and the time after those passes, and ANYSHAPE_SKIP leaves them
/// out. With either set, and in debug builds, the graph is verified after every pass.
void optimize(Model& model);

}  // namespace anyshape
