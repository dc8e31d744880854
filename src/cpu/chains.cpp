#include "cpu/chains.h"

#include <algorithm>

#include "ir/ops/elementwise.h"

namespace anyshape::cpu {
namespace {

std::optional<Link> link_of(const Value* x) {
  const auto* map = x->dtype() == DType::f32 ? x->made_by<Elementwise>() : nullptr;
  for (const auto& [fn, link] : {std::pair(Fn::add, Link::add),
                                 {Fn::sub, Link::sub},
                                 {Fn::mul, Link::mul},
                                 {Fn::max, Link::max},
                                 {Fn::min, Link::min}}) {
    if (map != nullptr && map->fn == fn) return link;
  }
  return std::nullopt;
}

}  // namespace

std::optional<TileStep> make_chain_step(const Value& value, const Value* given,
                                        const KernelContext& context) {
  if (!link_of(&value)) return std::nullopt;
  const auto uses = count_uses(*context.job.body);
  const auto can_join = [&](const Value* x) { return x != given && uses.at(x) == 1 && link_of(x); };
  const auto is_product = [&](const Value* x) { return can_join(x) && link_of(x) == Link::mul; };

  // From the end of the chain to its start.
  std::vector<Link> links;
  std::vector<const Value*> operands;
  const Value* running = &value;
  do {
    Link link = *link_of(running);
    const Value* other = running->operand(1);
    running = running->operand(0);
    const bool commutes = link == Link::add || link == Link::mul;
    if (commutes && can_join(other) &&
        (!can_join(running) || (is_product(running) && !is_product(other))))
      std::swap(running, other);
    if (link == Link::add && is_product(other)) {
      link = Link::add_product;
      operands.push_back(other->operand(1));
      other = other->operand(0);
    }
    links.push_back(link);
    operands.push_back(other);
  } while (can_join(running));
  operands.push_back(running);
  if (operands.size() == 2) return std::nullopt;
  std::ranges::reverse(links);
  std::ranges::reverse(operands);

  const auto run = [links, count = operands.size(), &simd = context.simd](
                       const Block& block, const Tile* tiles, const Target& target) {
    const Tile result = target.make_like(block, sizeof(float), {tiles, count});
    simd.chain(result, tiles, links, block.rows_of(result), block.columns_of(result));
    return result;
  };
  return TileStep{run, std::move(operands)};
}

}  // namespace anyshape::cpu
