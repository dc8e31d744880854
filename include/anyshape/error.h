#pragma once

#include <stdexcept>

namespace anyshape {

/// A failure caused by a model, an option, a file or a call. The engine stays usable.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in anyshape itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace anyshape
