#include <algorithm>

#include "base/scalar.h"
#include "base/text.h"
#include "ir/text.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

class Parser {
 public:
  Parser(Lexer& lexer, const LoadTensor& load_tensor, Graph& graph)
      : lexer_(lexer), load_tensor_(load_tensor), graph_(graph) {}

  void parse_graph() {
    lexer_.expect("graph");
    lexer_.expect("(");
    lexer_.list(")", [&] {
      const std::string name = lexer_.name();
      lexer_.expect(":");
      const Type declared = type();
      bind(name, lexer_.accept("=") ? graph_.add_size_input(name, sym::symbol(lexer_.name()))
                                    : graph_.add_input(name, declared));
    });
    if (lexer_.accept("where")) graph_.sizes().add({.condition = sym::Bool(sym::parse(lexer_))});
    lexer_.expect("{");
    while (size_rule()) {
    }
    graph_.simplify_sizes();
    while (!lexer_.accept("return")) statement();
    std::vector<Value*> outputs;
    lexer_.list("}", [&] { outputs.push_back(operand()); });
    graph_.set_outputs(std::move(outputs));
  }

 private:
  bool size_rule() {
    if (lexer_.accept("read")) {
      graph_.sizes().declare_read(sym::symbol(lexer_.name()));
    } else if (lexer_.accept("let")) {
      const sym::Int symbol = sym::symbol(lexer_.name());
      lexer_.expect("=");
      graph_.sizes().define(symbol, sym::Int(sym::parse(lexer_)));
    } else if (lexer_.accept("require")) {
      check(Check::Kind::require);
    } else if (lexer_.accept("assume")) {
      check(Check::Kind::assume);
    } else if (lexer_.accept("bound")) {
      check(Check::Kind::bound);
    } else {
      return false;
    }
    return true;
  }

  void check(Check::Kind kind) {
    Check check{kind, sym::Bool(sym::parse(lexer_))};
    if (lexer_.accept("else")) {
      read(check.problem);
      read(check.values);
    }
    if (lexer_.accept("@")) read(check.origin);
    graph_.sizes().add(std::move(check));
  }

  void statement() {
    // A written type is for the reader. The operands decide the real one.
    std::vector<std::string> names;
    if (lexer_.peek_second() != "(") {
      lexer_.list("=", [&] {
        names.push_back(lexer_.name());
        if (lexer_.accept(":")) type();
      });
    }
    const Node& node = call(names.size());
    for (size_t i = 0; i < names.size(); ++i) bind(names[i], node.outputs()[i].get());
  }

  Value* operand() {
    if (lexer_.peek_second() == "(") return call(1).output();
    const std::string name = lexer_.name();
    if (!values_.contains(name)) lexer_.fail("no value is named " + quote(name));
    return values_[name];
  }

  const Node& call(size_t results) {
    const Lexer::Nesting nesting(lexer_);
    std::unique_ptr<Op> op = make_op(lexer_.peek());
    if (!op) lexer_.fail("unknown primitive");
    lexer_.take();
    lexer_.expect("(");
    std::vector<Value*> inputs;
    const std::vector<Attribute> attributes = op->attributes();
    lexer_.list(")", [&] {
      if (lexer_.peek_second() != "=") return inputs.push_back(operand());
      const auto attribute = std::ranges::find(attributes, lexer_.peek(), &Attribute::name);
      if (attribute == attributes.end()) lexer_.fail("unknown attribute");
      lexer_.take();
      lexer_.take();
      std::visit([&](auto* field) { this->read(*field); }, attribute->field);
    });
    std::string origin;
    if (lexer_.accept("@")) read(origin);
    const Node& node = *graph_.add(std::move(op), std::move(inputs), std::move(origin));
    if (node.outputs().size() != results) lexer_.fail("wrong number of results");
    return node;
  }

  void bind(const std::string& name, Value* value) {
    if (!values_.emplace(name, value).second) lexer_.fail(quote(name) + " is defined twice");
  }

  Type type() {
    Type result;
    read(result.dtype);
    read(result.shape);
    return result;
  }

  sym::Expr constant() {
    sym::Expr e = sym::parse(lexer_);
    if (!e.is_constant()) lexer_.fail("expected a constant");
    return e;
  }

  void read(bool& value) { value = sym::Bool(constant()).is(true); }
  void read(double& value) { value = sym::decode_real(sym::Real(constant())->value); }
  void read(std::string& value) { value = lexer_.name(); }
  void read(sym::Expr& e) { e = sym::parse(lexer_); }
  void read(sym::Int& e) { e = sym::Int(sym::parse(lexer_)); }

  void read(int64_t& value) {
    const std::optional<int64_t> number = sym::Int(constant()).constant();
    if (!number) lexer_.fail("the number is too large");
    value = *number;
  }

  void read(DType& dtype) {
    const auto found = std::ranges::find(all_dtypes(), lexer_.peek(), &DTypeInfo::short_name);
    if (found == all_dtypes().end()) lexer_.fail("unknown element type");
    lexer_.take();
    dtype = found->dtype;
  }

  void read(Fn& fn) {
    const std::optional<Fn> found = find_function(lexer_.take());
    if (!found) lexer_.fail("unknown function");
    fn = *found;
  }

  void read(Shape& shape) {
    lexer_.expect("[");
    lexer_.list("]", [&] { shape.emplace_back(sym::parse(lexer_)); });
  }

  void read(std::shared_ptr<Graph>& body) {
    body = std::make_shared<Graph>(graph_.subgraph());
    Parser(lexer_, load_tensor_, *body).parse_graph();
  }

  void read(Function& function) {
    function.graph = std::make_shared<Graph>();
    Parser(lexer_, load_tensor_, *function.graph).parse_graph();
  }

  void read(Tensor& tensor) {
    const Type declared = type();
    const std::optional<std::vector<int64_t>> dims = fixed_dims(declared.shape);
    if (!dims) lexer_.fail("a constant needs a fixed shape");
    if (load_tensor_ && lexer_.accept("stored")) {
      int64_t number = 0;
      read(number);
      tensor = load_tensor_(number, declared.dtype, *dims);
      return;
    }
    std::vector<sym::Expr> elements;
    lexer_.expect("{");
    lexer_.list("}", [&] { elements.push_back(constant()); });
    if (!sym::product(declared.shape).is(std::ssize(elements)))
      lexer_.fail("wrong number of elements");
    tensor = Tensor(declared.dtype, *dims);
    for (int64_t i = 0; i < tensor.element_count(); ++i) {
      if (elements[i].is_real()) {
        write_element(tensor, i, sym::decode_real(elements[i]->value));
      } else {
        write_element(tensor, i, static_cast<int64_t>(elements[i]->value));
      }
    }
  }

  Lexer& lexer_;
  const LoadTensor& load_tensor_;
  Graph& graph_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

Graph parse_graph(std::string_view text, const LoadTensor& load_tensor) {
  Lexer lexer(text);
  Graph graph;
  Parser(lexer, load_tensor, graph).parse_graph();
  if (lexer.kind() != Lexer::Token::end) lexer.fail("expected the end");
  verify(graph);
  return graph;
}

}  // namespace anyshape
