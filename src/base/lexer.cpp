#include "base/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace anyshape {
namespace {

constexpr int kMaxNesting = 256;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}
bool continues_word(char c) { return starts_word(c) || is_digit(c) || c == '.'; }

}  // namespace

bool Lexer::is_word(std::string_view text) {
  return !text.empty() && starts_word(text[0]) && std::ranges::all_of(text, continues_word);
}

void Lexer::advance() {
  const auto at = [&](size_t i) { return i < text_.size() ? text_[i] : '\0'; };
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
  while (at(position_) == '#') {
    position_ = text_.find_first_not_of(" \t\r\n", text_.find('\n', position_));
    position_ = std::min(position_, text_.size());
  }
  const char first = at(position_);
  size_t end = position_ + 1;
  if (position_ == text_.size()) {
    kind_ = Token::end;
    end = position_;
  } else if (starts_word(first)) {
    kind_ = Token::word;
    while (continues_word(at(end))) ++end;
  } else if (is_digit(first)) {
    kind_ = Token::number;
    const auto signs_exponent = [&] {
      return at(end - 1) == 'e' && (at(end) == '-' || at(end) == '+');
    };
    while (continues_word(at(end)) || signs_exponent()) ++end;
  } else if (first == '"') {
    kind_ = Token::string;
    while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
    if (end++ >= text_.size()) fail("a string is not closed");
  } else {
    kind_ = Token::punctuation;
    const bool compares = first == '<' || first == '>' || first == '=' || first == '!';
    if ((compares && at(end) == '=') || (first == '/' && at(end) == '/')) ++end;
  }
  token_ = text_.substr(position_, end - position_);
  position_ = end;
}

std::string_view Lexer::peek_second() const {
  Lexer ahead = *this;
  ahead.advance();
  return ahead.token_;
}

std::string_view Lexer::take() {
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail("expected " + quote(token));
}

std::string Lexer::name() {
  if (kind_ == Token::word) return std::string(take());
  if (kind_ != Token::string) fail("expected a name");
  const std::string_view body = token_.substr(1, token_.size() - 2);
  std::string result;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i] != '\\' || body[++i] != 'x') {
      result += body[i];
      continue;
    }
    const std::string_view digits = body.substr(i + 1, 2);
    uint8_t byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.begin() + 2) {
      fail("\\x needs two hexadecimal digits");
    }
    result += static_cast<char>(byte);
    i += 2;
  }
  advance();
  return result;
}

void Lexer::fail(std::string_view problem) const {
  const auto line = std::ranges::count(text_.substr(0, position_), '\n') + 1;
  anyshape::fail("Line {}, at {}: {}.", line,
                 kind_ == Token::end ? "the end" : quote(token_.substr(0, 40)), problem);
}

Lexer::Nesting::Nesting(Lexer& lexer) : lexer_(lexer) {
  if (lexer.depth_ >= kMaxNesting) lexer.fail("nested too deeply");
  ++lexer.depth_;
}

}  // namespace anyshape
