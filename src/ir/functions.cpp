#include "ir/functions.h"

#include <array>

#include "ir/function_definitions.h"
#include "ir/narrow_cast.h"

namespace anyshape {
namespace {

template <class Definition>
ElementLoop find_loop(DType dtype) {
  if (is_narrow(dtype)) return nullptr;
  return visit_dtype(dtype, []<class T>(T) -> ElementLoop {
    if constexpr (Definition::template kTakes<T>) return Definition::template kLoop<T>;
    return nullptr;
  });
}

ElementLoop select_loop(DType dtype) {
  return visit_dtype(is_narrow(dtype) ? DType::u8 : dtype,
                     []<class T>(T) -> ElementLoop { return definitions::run_select<T>; });
}

constexpr std::array kFunctions = std::apply(
    []<class... Each>(Each... each) {
      return std::array{
          FunctionInfo{each.fn, each.name, Each::kArity, Each::kGivesBool, find_loop<Each>}...,
          FunctionInfo{Fn::select, "select", 3, false, select_loop}};
    },
    definitions::kAll);
static_assert(std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::fn) &&
              kFunctions.size() == static_cast<size_t>(Fn::select) + 1);

}  // namespace

const FunctionInfo& info(Fn fn) { return kFunctions[static_cast<size_t>(fn)]; }

std::optional<Fn> find_function(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &FunctionInfo::name);
  return found != kFunctions.end() ? std::optional(found->fn) : std::nullopt;
}

ElementLoop cast_loop(DType from, DType to) {
  if (is_narrow(from) || is_narrow(to)) return narrow_cast_loop(from, to);
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(
        to, []<class To>(To) -> ElementLoop { return definitions::kCastLoop<From, To>; });
  });
}

}  // namespace anyshape
