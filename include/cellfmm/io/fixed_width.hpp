#pragma once

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"

/// Text as Fortran writes it: fields of one width, which may touch.
namespace cellfmm::detail::fixed_width {

inline constexpr auto whole_file = std::numeric_limits<std::uintmax_t>::max();

/// The bytes of a file, or the first `most` of them.
inline std::string load(const std::filesystem::path& path, std::uintmax_t most = whole_file) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  require(!error, path.string(), ": cannot be read: ", error.message());
  require(size > 0, path.string(), ": the file is empty");
  std::string bytes(std::min(size, most), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    fail(path.string(), ": cannot be read: ", std::generic_category().message(errno));
  }
  return bytes;
}

/// The text of a file, without a byte-order mark, and with lines that end in a line feed.
inline std::string load_text(const std::filesystem::path& path, std::uintmax_t most = whole_file) {
  std::string text = load(path, most);
  require(std::string_view(text).substr(0, 256).find('\0') == std::string_view::npos, path.string(),
          ": not plain text; is it compressed, binary or UTF-16?");
  if (text.starts_with("\xEF\xBB\xBF")) {
    text.erase(0, 3);
  }
  if (text.find('\n') == std::string::npos) {
    std::replace(text.begin(), text.end(), '\r', '\n');
  }
  return text;
}

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  return trim_end(text);
}

/// Overwrites `words` with the runs of text between separators.
template <class IsSeparator>
void split(std::string_view text, IsSeparator is_separator, std::vector<std::string_view>& words) {
  words.clear();
  for (auto at = text.begin();
       (at = std::find_if_not(at, text.end(), is_separator)) != text.end();) {
    const auto begin = std::exchange(at, std::find_if(at, text.end(), is_separator));
    words.emplace_back(begin, at);
  }
}

/// Text from a file as a message may show it: quoted, short and printable.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t most = 40;
  std::string shown(text.substr(0, most));
  std::replace_if(
      shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + (text.size() > most ? "...'" : "'");
}

/// The finite number that is all of `text`, if it is one. A leading + and a D exponent are allowed.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{}) {
    return std::nullopt;
  }
  const std::size_t used = end - text.data();
  if constexpr (std::is_floating_point_v<Number>) {
    if (used < text.size() && (*end == 'D' || *end == 'd')) [[unlikely]] {
      std::string with_e(text);
      with_e[used] = 'E';
      return to_number<Number>(with_e);
    }
    if (!std::isfinite(value)) {
      return std::nullopt;
    }
  }
  return used == text.size() ? std::optional(value) : std::nullopt;
}

/// A cursor over the lines of a text. The text and the file's name must outlive it.
class Lines {
 public:
  Lines(std::string_view file, std::string_view text) : file_(file), rest_(text) {}

  /// Moves to the next line; false at the end of the text.
  bool next() {
    if (rest_.empty()) {
      return false;
    }
    const std::size_t end = std::min(rest_.find('\n'), rest_.size());
    line_ = trim_end(rest_.substr(0, end));
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    ++number_;
    return true;
  }

  /// Moves to the next line that is not blank.
  bool next_filled() {
    while (next()) {
      if (!line_.empty()) {
        return true;
      }
    }
    return false;
  }

  /// The current line, without trailing blanks.
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// Names the part of the file that the following lines belong to, for messages.
  void enter(std::string_view section) { section_ = section; }

  [[nodiscard]] std::string location() const {
    return message(file_, ": line ", number_, section_.empty() ? "" : ", section ", section_);
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    cellfmm::fail(location(), ": ", parts...);
  }

  /// How many numbers the line holds. They are set flush right, so a short last one has lost
  /// digits.
  [[nodiscard]] int count_numbers(int width) const {
    if (line_.size() % width != 0) [[unlikely]] {
      fail("the line is not made of fields of ", width, " characters",
           at_end() ? "; is the file cut off?" : "");
    }
    return static_cast<int>(line_.size() / width);
  }

  /// Field `index` of the line, without its blanks.
  [[nodiscard]] std::string_view field(int index, int width) const {
    return trim(line_.substr(static_cast<std::size_t>(index) * width, width));
  }

  template <class Number>
  [[nodiscard]] Number number(int index, int width) const {
    const std::string_view text = field(index, width);
    const std::optional<Number> value = to_number<Number>(text);
    if (!value) [[unlikely]] {
      fail("field ", index + 1, " is ", excerpt(text),
           text.starts_with('*')        ? ": the number was too large for the program that wrote it"
           : std::is_integral_v<Number> ? ", not an integer"
                                        : ", not a finite number");
    }
    return *value;
  }

 private:
  std::string_view file_;
  std::string_view section_;
  std::string_view rest_;
  std::string_view line_;
  std::int64_t number_ = 0;
};

}  // namespace cellfmm::detail::fixed_width
