#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/fixed_width.hpp"

/// The words, numbers and key=value pairs of extended XYZ.
namespace cellfmm::detail::xyz {

using fixed_width::excerpt;
using fixed_width::is_blank;
using fixed_width::split;
using fixed_width::to_number;

/// What separates the items of a value such as "1 0 0" or [[1, 0], [0, 1]].
constexpr bool is_list_mark(char c) { return is_blank(c) || c == ',' || c == '[' || c == ']'; }

inline bool same_word(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return 'A' <= c && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// The value of `key` as exactly `count` numbers.
inline std::vector<double> to_numbers(std::string_view key, std::string_view value,
                                      std::size_t count) {
  std::vector<std::string_view> words;
  split(value, is_list_mark, words);
  std::vector<double> numbers;
  for (const std::string_view word : words) {
    const auto number = to_number<double>(word);
    require(number.has_value(), key, " holds ", excerpt(word), ", which is not a finite number");
    numbers.push_back(*number);
  }
  require(numbers.size() == count, key, " must hold ", count,
          count == 1 ? " number" : " numbers in quotes", ", not ", excerpt(value));
  return numbers;
}

/// Appends numbers with blanks between them, in the fewest digits that read back exactly.
inline void append_numbers(std::string& text, std::span<const double> numbers) {
  for (const double& number : numbers) {
    require(std::isfinite(number), "cannot write ", number, ", which is not a finite number");
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    if (&number != numbers.data()) {
      text += ' ';
    }
    text.append(digits.data(), end - digits.data());
  }
}

/// Takes a key or a value, bare or in quotes or brackets, off the front of `text`.
inline std::string take_item(std::string_view& text, bool is_key) {
  constexpr std::string_view openers = "\"'{[";
  constexpr std::string_view closers = "\"'}]";
  const std::size_t kind = text.empty() ? openers.npos : openers.find(text[0]);
  if (kind == openers.npos || (is_key && text[0] != '"')) {
    const std::string_view item = text.substr(0, text.find_first_of(is_key ? " \t=" : " \t"));
    text.remove_prefix(item.size());
    return std::string(item);
  }
  std::string item;
  int depth = 1;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      ++i;
    } else if (text[i] == closers[kind]) {
      if (--depth == 0) {
        text.remove_prefix(i + 1);
        return item;
      }
    } else if (text[i] == openers[kind]) {
      ++depth;
    }
    item += text[i];
  }
  fail("the ", openers[kind], " that opens ", excerpt(text), " is never closed");
}

/// The pairs of a comment line, in order. As in ASE, a key with no value has the value T.
inline std::vector<std::pair<std::string, std::string>> to_pairs(std::string_view line) {
  const auto skip_blanks = [&] {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  };
  std::vector<std::pair<std::string, std::string>> pairs;
  for (skip_blanks(); !line.empty(); skip_blanks()) {
    pairs.emplace_back(take_item(line, true), "T");
    skip_blanks();
    if (line.starts_with('=')) {
      line.remove_prefix(1);
      skip_blanks();
      pairs.back().second = take_item(line, false);
    }
  }
  return pairs;
}

}  // namespace cellfmm::detail::xyz
