#include "quantize/precision.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace anyshape {
namespace {

constexpr std::array<std::string_view, 6> kNames{"fp32", "fp16", "bf16", "int16", "int8", "int4"};

}  // namespace

std::string_view name(Precision precision) { return kNames[static_cast<size_t>(precision)]; }

Precision to_precision(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail("The precision {} is not one of {}.", quote(name),
         join(kNames, [](std::string_view known) { return quote(known); }));
  }
  return static_cast<Precision>(found - kNames.begin());
}

}  // namespace anyshape
