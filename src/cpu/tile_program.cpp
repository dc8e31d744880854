#include "cpu/tile_program.h"

#include <algorithm>

#include "cpu/chains.h"
#include "ir/ops/layout.h"

namespace anyshape::cpu {
namespace {

/// Temporaries a multiple of 4096 bytes apart would make loads wait for unrelated stores.
constexpr int64_t kStagger = 5 * kAlignment;

}  // namespace

TileProgram::TileProgram(const Value* result, const Value* given, const KernelContext& context,
                         Loops& loops)
    : given_(given), steps_(1) {
  std::unordered_map<const Value*, size_t> done{{given, 0}};
  compile(result, context, loops, done);
  assign_registers();
}

size_t TileProgram::compile(const Value* value, const KernelContext& context, Loops& loops,
                            std::unordered_map<const Value*, size_t>& done) {
  // The only view in a region spreads a value over its row, and such a value is a splat already.
  while (value->made_by<View>() != nullptr) value = value->operand(0);
  if (done.contains(value)) return done[value];
  std::optional<TileStep> chain = make_chain_step(*value, given_, context);
  TileStep step = chain ? std::move(*chain) : make_tile_step(*value, context, loops);
  most_operands_ = std::max(most_operands_, step.operands.size());
  std::vector<size_t> operands;
  operands.reserve(step.operands.size());
  for (const Value* operand : step.operands)
    operands.push_back(compile(operand, context, loops, done));
  needs_whole_rows_ |= step.needs_whole_rows;
  if (value->node() != nullptr && value->rank() > 0 && !value->dim(-1).is(1))
    passes_ += step.needs_whole_rows ? 2 : 1;
  element_size_ = std::max(element_size_, size_of(value->dtype()));
  steps_.push_back({std::move(step.run), std::move(operands)});
  return done[value] = steps_.size() - 1;
}

void TileProgram::assign_registers() {
  std::vector<int> readers(steps_.size());
  for (const Step& step : steps_) {
    for (const size_t operand : step.operands) ++readers[operand];
  }
  std::vector<size_t> free;
  for (size_t i = 1; i < steps_.size(); ++i) {
    if (free.empty()) free.push_back(register_count_++);
    steps_[i].result = free.back();
    free.pop_back();
    // Operands are freed only now, because a result may be wider than the tile it is made from.
    for (size_t& operand : steps_[i].operands) {
      if (--readers[operand] == 0) free.push_back(steps_[operand].result);
      operand = steps_[operand].result;
    }
  }
}

// Scratch starts with the tile in each register, and room to line up one step's operands.
int64_t TileProgram::header_bytes() const {
  return round_up(static_cast<int64_t>((register_count_ + most_operands_) * sizeof(Tile)),
                  kAlignment);
}

sym::Int TileProgram::scratch_bytes(const sym::Int& capacity) const {
  return header_bytes() + (capacity * element_size_ + kStagger) * register_count_;
}

Tile TileProgram::run(const Block& block, std::byte* scratch, const Tile& given,
                      const Tile& direct) const {
  auto* registers = reinterpret_cast<Tile*>(scratch);
  Tile* operands = registers + register_count_;
  std::byte* temporaries = scratch + header_bytes();
  const int64_t spacing = block.rows * padded(block.columns) * element_size_ + kStagger;
  registers[0] = given;
  for (size_t i = 1; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    for (size_t k = 0; k < step.operands.size(); ++k) operands[k] = registers[step.operands[k]];
    const Target target{temporaries + step.result * spacing,
                        i + 1 == steps_.size() ? direct : Tile()};
    // Built in place, because copying a tile that was just written field by field stalls.
    new (registers + step.result) Tile(step.run(block, operands, target));
  }
  return registers[steps_.back().result];
}

}  // namespace anyshape::cpu
