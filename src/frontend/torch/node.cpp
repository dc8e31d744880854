#include "frontend/torch/node.h"

#include <algorithm>

#include "base/text.h"

namespace anyshape::torch {
namespace {

using Kind = Argument::Kind;

std::string describe(AtenNode::Key key) {
  return key.position < 0 ? quote(key.name) : fmt::format("number {}", key.position + 1);
}

[[noreturn]] void decline_variable(AtenNode::Key key) {
  decline(fmt::format("Its argument {} must be a constant.", describe(key)));
}

}  // namespace

Value* number_value(Builder& b, const sym::Expr& number) {
  return b.size(number,
                number.is_real() ? DType::f64 : (number.is_int() ? DType::i64 : DType::boolean));
}

AtenNode AtenNode::with_self(Value* self) const {
  AtenNode other = *this;
  other.self_ = self;
  return other;
}

const Argument* AtenNode::find(Key key) const {
  for (size_t i = 0; i < def_->arguments.size(); ++i) {
    if (key.position < 0 ? def_->arguments[i].first != key.name : key.position != i) continue;
    (*was_read_)[i] = true;
    return def_->arguments[i].second.kind != Kind::none ? &def_->arguments[i].second : nullptr;
  }
  return nullptr;
}

bool AtenNode::has(Key key) const { return find(key) != nullptr; }

void AtenNode::ignore(std::initializer_list<Key> keys) const {
  for (const Key key : keys) find(key);
}

const Argument& AtenNode::argument(Key key) const {
  if (!has(key)) decline(fmt::format("It is supported only with an argument {}.", describe(key)));
  return *find(key);
}

Value* AtenNode::value_of(const Argument& argument) const {
  if (self_ != nullptr && &argument == &def_->arguments[0].second) return self_;
  if (argument.kind == Kind::name) return values_.at(argument.text);
  if (argument.kind != Kind::number)
    decline("It is supported only with tensors and real numbers as its operands.");
  return number_value(*b_, argument.number);
}

std::vector<Value*> AtenNode::values(Key key) const {
  const Argument& list = argument(key);
  if (list.kind != Kind::list) return {value_of(list)};
  std::vector<Value*> result;
  for (const Argument& item : list.items)
    result.push_back(item.kind == Kind::none ? nullptr : value_of(item));
  return result;
}

bool AtenNode::is_number(Key key) const {
  return argument(key).kind == Kind::number ||
         (argument(key).kind == Kind::name && recorded(key).is_number);
}

Term AtenNode::term(Key key, std::optional<double> fallback) const {
  return {*b_, fallback && !has(key) ? b_->scalar(*fallback, compute_type())
                                     : b_->cast(value(key), compute_type())};
}

Shape AtenNode::sizes(Key key, const Shape& fallback) const {
  if (!has(key)) return fallback;
  const Argument& given = argument(key);
  Shape result;
  for (const Argument& item :
       given.kind == Kind::list ? std::span(given.items) : std::span(&given, 1)) {
    if (item.kind == Kind::number && !item.number.is_real()) {
      result.emplace_back(item.number->value);
      continue;
    }
    Value* x = value_of(item);
    if (is_float(x->dtype()))
      decline(fmt::format("Its argument {} must hold integers.", describe(key)));
    result = concatenated(result, b_->sizes_of(b_->cast(x, DType::i64)));
  }
  return result;
}

sym::Int AtenNode::size(Key key, const std::optional<sym::Int>& fallback) const {
  if (fallback && !has(key)) return *fallback;
  argument(key);
  const Shape list = sizes(key);
  if (list.size() != 1) decline(fmt::format("Its argument {} must be one number.", describe(key)));
  return list[0];
}

Shape AtenNode::sizes_for_each(Key key, int64_t count, const Shape& fallback) const {
  Shape list = sizes(key);
  if (list.empty()) list = fallback;
  if (list.size() == 1) list.resize(count, list[0]);
  if (std::ssize(list) != count) fail("Its argument {} needs {} values.", describe(key), count);
  return list;
}

int64_t AtenNode::integer(Key key, std::optional<int64_t> fallback) const {
  const std::optional<int64_t> constant = fallback && !has(key) ? fallback : size(key).constant();
  if (!constant) decline_variable(key);
  return *constant;
}

std::vector<int64_t> AtenNode::integers(Key key) const {
  std::optional<std::vector<int64_t>> constants = fixed_dims(sizes(key));
  if (!constants) decline_variable(key);
  return std::move(*constants);
}

double AtenNode::real(Key key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const std::optional<sym::Expr> formula =
      is_number(key) ? b_->formulas().of(b_->cast(value(key), DType::f64)) : std::nullopt;
  if (!formula || !formula->is_constant()) decline_variable(key);
  return sym::decode_real((*formula)->value);
}

std::string_view AtenNode::string(Key key, std::string_view fallback) const {
  return has(key) ? argument(key).text : fallback;
}

int64_t AtenNode::axis(Key key, std::optional<int64_t> fallback) const {
  return to_axis(integer(key, fallback), std::max<int64_t>(self()->rank(), 1));
}

const Recorded& AtenNode::recorded_result(size_t index) const {
  if (index >= result_count()) fail("It has too few results.");
  return graph_->recorded(def_->results[index]);
}

DType AtenNode::compute_type() const {
  const DType dtype = result_type();
  if (dtype == DType::boolean) return DType::i32;
  return widens_to(dtype, DType::f32) ? DType::f32 : dtype;
}

void AtenNode::check_all_read() const {
  ignore({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"});
  for (size_t i = 0; i < was_read_->size(); ++i) {
    if ((*was_read_)[i] || def_->arguments[i].second.kind == Kind::none) continue;
    decline(fmt::format("Its argument {} is not supported.", quote(def_->arguments[i].first)));
  }
}

}  // namespace anyshape::torch
