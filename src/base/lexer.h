#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace anyshape {

/// Splits the text forms of sizes and graphs into tokens. '#' starts a comment.
class Lexer {
 public:
  enum class Token : uint8_t { end, word, number, string, punctuation };

  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  Token kind() const { return kind_; }
  std::string_view peek() const { return token_; }
  std::string_view peek_second() const;

  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Takes a word or a quoted string, and returns what it stands for.
  std::string name();

  /// Calls `item` for each comma-separated item, and takes the `close` that follows them.
  template <class Item>
  void list(std::string_view close, Item&& item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    expect(close);
  }

  [[noreturn]] void fail(std::string_view problem) const;

  static bool is_word(std::string_view text);

  /// Keeps a recursive parser within the stack.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

 private:
  void advance();

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;
  Token kind_ = Token::end;
  int depth_ = 0;
};

}  // namespace anyshape
