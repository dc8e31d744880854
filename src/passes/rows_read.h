// Working out, backwards from the outputs, the values of which only some tokens are read.
#pragma once

#include <unordered_map>
#include <vector>

#include "passes/masks.h"
#include "passes/tokens.h"

namespace anyshape {

/// A node that reads only the tokens of an operand that a mask or an index picks.
struct Picker {
  enum class Kind : uint8_t {
    weights,    // A product, or a matmul from the left, with weights that may be 0.
    condition,  // A select.
    position,   // A view of one position.
    indices,    // A gather.
    keys,       // Attention, with the range of keys for each query.
  };
  Kind kind;
  const Node* node;
  size_t operand;
  TokenAxes axes;  // Of that operand.
};

class RowsRead {
 public:
  RowsRead(const Graph& graph, Tokens tokens);

  const Tokens& tokens() const { return tokens_; }
  /// Null unless the value is best computed for the picked tokens alone. Each of its readers is
  /// such a value too, or a picker.
  const TokenAxes* packed(const Value* x) const;
  /// Those that read packed values.
  const std::vector<Picker>& pickers() const { return pickers_; }
  /// Where a node with a packed result reads this operand token by token. Else it reads all of it.
  std::optional<TokenAxes> operand_axes(const Node& node, const TokenAxes& result, size_t i) const;

 private:
  /// Nothing stands for all of the value.
  void demand(const Value* x, const std::optional<TokenAxes>& axes);
  void visit(const Node& node);
  bool can_pack(const Node& node, const TokenAxes& axes) const;
  std::optional<TokenAxes> through_layout(const Node& node, const TokenAxes& result) const;
  std::optional<TokenAxes> in_attention(const Value* x, int64_t axis) const;
  std::optional<Picker> as_picker(const Node& node, size_t operand);
  std::optional<TokenAxes> masked_by(const Value* mask);

  const sym::Facts& facts_;
  Tokens tokens_;
  LightValues light_;
  std::unordered_map<const Value*, std::optional<TokenAxes>> demands_;
  std::unordered_map<const Value*, TokenAxes> packed_;
  std::vector<Picker> pickers_;
};

}  // namespace anyshape
