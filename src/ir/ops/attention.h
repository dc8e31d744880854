// Primitives that tell an attention region which of its work to leave out.
#pragma once

#include <optional>

#include "ir/op.h"

namespace anyshape {

/// key_range(scores, ranges) is the scores. It promises that the softmax that follows gives no
/// weight to keys outside each row's [begin, end), which are the last axis of int64 `ranges`.
struct KeyRange final : Op {
  std::string_view name() const override { return "key_range"; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The positions of an example that are computed, and the packed row of the first.
struct Span {
  int64_t begin;
  int64_t end;
  int64_t row;

  /// Throws Error unless it lies within that many positions and packed rows.
  void check(int64_t length, int64_t rows) const;
};

/// Converts between a padded tensor, with its examples along axis 0 and their positions along
/// `axis`, and a packed one, whose axis 0 has size 1. The second operand is int64 [examples, 3],
/// and holds a Span for each.
struct Repack : Op {
  Repack(int64_t axis, sym::Int length) : axis(axis), length(std::move(length)) {}
  int64_t axis;
  sym::Int length;  // Of that axis in the result.

  std::vector<Attribute> attributes() final { return {{"axis", &axis}, {"length", &length}}; }

 protected:
  void expect_operands(const Operands& operands) const;
  Tensor copy_spans(const Call& call, bool packs) const;
};

/// Positions outside the spans are 0.
struct Unpack final : Repack {
  explicit Unpack(int64_t axis = 0, sym::Int length = 0) : Repack(axis, std::move(length)) {}

  std::string_view name() const override { return "unpack"; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The spans cover each packed row once.
struct Pack final : Repack {
  explicit Pack(int64_t axis = 0, sym::Int length = 0) : Repack(axis, std::move(length)) {}

  std::string_view name() const override { return "pack"; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The body of a region that is a float32 matmul, work on whole rows of it, and another matmul.
///
/// A KeyRange may follow the first matmul. The keys or the values may be unpacked if there is one,
/// and the queries are unpacked if the result is packed. All use the same spans.
struct AttentionParts {
  static std::optional<AttentionParts> of(const Graph& body);
  /// Nothing for any node but such a region.
  static std::optional<AttentionParts> of(const Node& node);

  const Node* first;
  const Node* second;
  const Value* scores;  // After the KeyRange.
  const Value* ranges = nullptr;
  const Value* spans = nullptr;

  const Value* queries() const;
  const Value* keys() const;
  const Value* values() const;
  const Value* weights() const;
};

}  // namespace anyshape
