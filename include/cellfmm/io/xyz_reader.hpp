#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <istream>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/xyz_frame.hpp"
#include "cellfmm/io/xyz_text.hpp"

namespace cellfmm {
namespace detail::xyz {

inline Periodicity to_periodicity(std::string_view value) {
  std::vector<std::string_view> words;
  split(value, is_list_mark, words);
  Periodicity flags{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const auto is = [&](auto... spellings) {
      return words.size() == 3 && (same_word(words[axis], spellings) || ...);
    };
    flags[axis] = is("T", "true", ".true.", "1");
    require(flags[axis] || is("F", "false", ".false.", "0"),
            "pbc must be three flags in quotes, as in pbc=\"T T F\", not ", excerpt(value));
  }
  return flags;
}

/// Reads one frame. Memory grows with the rows found, never with what the header claims.
class Reader {
 public:
  explicit Reader(std::istream& in) : in_(in) {}

  /// The line that an error from `read` is about.
  [[nodiscard]] std::int64_t line_number() const { return std::max<std::int64_t>(line_number_, 1); }

  XyzFrame read() {
    const std::int64_t count = read_count();
    require(next_line(), "the file is cut off after the atom count");
    read_header();
    for (std::int64_t atom = 0; atom < count; ++atom) {
      require(next_words(), "the file is cut off: it ends after ", atom, " of ", count, " atoms");
      read_row();
    }
    if (next_words()) {
      require(words_.size() > 1 || !to_number<std::int64_t>(words_[0]),
              "a second frame starts here; give a file with one frame");
      fail("there is more after the ", count, " atoms that the file announces: ", excerpt(line_));
    }
    return std::move(frame_);
  }

 private:
  enum class Role { species, position, numbers, ignored };

  struct Property {
    std::string name;
    Role role;
    std::size_t width;
  };

  /// Lines end in LF, CRLF or CR.
  bool next_line() {
    if (rest_.empty()) {
      if (!std::getline(in_, buffer_)) {
        require(!in_.bad(), "the file cannot be read");
        return false;
      }
      rest_ = buffer_;
      rest_ = rest_.substr(0, rest_.find_last_not_of('\r') + 1);
    }
    line_ = rest_.substr(0, rest_.find('\r'));
    rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
    if (++line_number_ == 1 && line_.starts_with("\xEF\xBB\xBF")) {
      line_.remove_prefix(3);
    }
    return true;
  }

  /// Splits the next line that is not blank.
  bool next_words() {
    while (next_line()) {
      split(
          line_, [](char c) { return is_blank(c); }, words_);
      if (!words_.empty()) {
        return true;
      }
    }
    return false;
  }

  std::int64_t read_count() {
    require(next_words(), "the file is empty");
    require(line_.find('\0') == line_.npos, "the file is binary or UTF-16; save it as UTF-8 text");
    const auto count = to_number<std::int64_t>(words_[0]);
    require(words_.size() == 1 && count && *count >= 0,
            "an XYZ file starts with the number of atoms, not ", excerpt(line_));
    constexpr int most = std::numeric_limits<int>::max();
    require(*count <= most, *count, " atoms are more than the limit of ", most);
    return *count;
  }

  void read_header() {
    XyzFrame all;
    for (auto& [key, value] : to_pairs(line_)) {
      const std::string* earlier = all.find_info(key);
      require(earlier == nullptr || *earlier == value, "the key ", excerpt(key), " has two values");
      all.set_info(key, value);
      if (!same_word(key, "Lattice") && !same_word(key, "pbc") && !same_word(key, "Properties")) {
        frame_.set_info(key, value);
      }
    }
    const bool has_lattice = all.find_info("Lattice") != nullptr;
    if (has_lattice) {
      frame_.box = Box::triclinic(all.matrix("Lattice"));
    }
    if (const std::string* pbc = all.find_info("pbc")) {
      frame_.box.is_periodic = to_periodicity(*pbc);
      require(has_lattice || frame_.box.periodic_axes() == 0,
              "pbc has a T but there is no Lattice");
    }
    const std::string* layout = all.find_info("Properties");
    read_properties(layout != nullptr ? std::string_view(*layout) : "species:S:1:pos:R:3");
  }

  void read_properties(std::string_view layout) {
    layout_ = layout;
    split(
        layout, [](char c) { return c == ':' || is_blank(c); }, words_);
    require(words_.size() % 3 == 0, "Properties must be triples name:type:count, not ",
            excerpt(layout));
    for (std::size_t k = 0; k < words_.size(); k += 3) {
      add_property(std::string(words_[k]), words_[k + 1], words_[k + 2]);
    }
    require(std::ranges::count(properties_, Role::position, &Property::role) == 1,
            "Properties needs one column pos:R:3");
  }

  void add_property(const std::string& name, std::string_view type, std::string_view count) {
    const bool is_numeric = same_word(type, "R") || same_word(type, "I");
    require(is_numeric || same_word(type, "S") || same_word(type, "L"), "the column ",
            excerpt(name), " has the type ", excerpt(type), ", not R, I, S or L");
    const int width = to_number<int>(count).value_or(0);
    require(width > 0, "the column ", excerpt(name), " has the count ", excerpt(count));
    for (const Property& other : properties_) {
      require(!same_word(other.name, name), "Properties names the column ", excerpt(name),
              " twice");
    }
    Role role = is_numeric ? Role::numbers : Role::ignored;
    if (is_numeric && width == 3 && (same_word(name, "pos") || same_word(name, "positions"))) {
      role = Role::position;
    } else if (width == 1 && same_word(name, "species")) {
      role = Role::species;
    } else if (is_numeric) {
      frame_.columns.push_back({name, static_cast<std::size_t>(width)});
    }
    properties_.push_back({name, role, static_cast<std::size_t>(width)});
    row_width_ += width;
  }

  void read_row() {
    require(words_.size() == row_width_, "the row has ", words_.size(),
            " blank-separated fields, but Properties=", layout_, " needs ", row_width_,
            in_.eof() && words_.size() < row_width_ ? "; the file may be cut off" : "");
    auto word = words_.begin();
    auto column = frame_.columns.begin();
    for (const Property& property : properties_) {
      if (property.role == Role::species) {
        frame_.species.emplace_back(unquoted(word[0]));
      } else if (property.role == Role::position) {
        frame_.positions.push_back(
            {number(word[0], property), number(word[1], property), number(word[2], property)});
      } else if (property.role == Role::numbers) {
        for (std::size_t k = 0; k < property.width; ++k) {
          column->values.push_back(number(word[k], property));
        }
        ++column;
      }
      word += static_cast<std::ptrdiff_t>(property.width);
    }
  }

  static std::string_view unquoted(std::string_view word) {
    const bool is_quoted = word.size() > 2 && word.front() == '"' && word.back() == '"';
    return is_quoted ? word.substr(1, word.size() - 2) : word;
  }

  static double number(std::string_view word, const Property& property) {
    const auto value = to_number<double>(unquoted(word));
    if (!value) {
      fail("the column ", property.name, " holds ", excerpt(word),
           ", which is not a finite number");
    }
    return *value;
  }

  std::istream& in_;
  std::string buffer_;
  std::string_view rest_;  ///< of the buffer, after the current line
  std::string_view line_;
  std::int64_t line_number_ = 0;
  std::vector<std::string_view> words_;
  std::string layout_;
  std::vector<Property> properties_;
  std::size_t row_width_ = 0;
  XyzFrame frame_;
};

}  // namespace detail::xyz

/// Reads text that holds exactly one frame. As in ASE, no Lattice means an open box, and a Lattice
/// with no pbc a periodic one. Integer columns are read as reals; logical and text columns other
/// than the species are skipped. Errors name `source`, the line and the cause.
inline XyzFrame read_xyz(std::istream& in, std::string_view source) {
  detail::xyz::Reader reader(in);
  try {
    return reader.read();
  } catch (const Error& error) {
    fail(source, ", line ", reader.line_number(), ": ", error.what());
  }
}

inline XyzFrame read_xyz(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    fail("cannot open ", path.string(), ": ", std::strerror(errno));
  }
  return read_xyz(in, path.string());
}

}  // namespace cellfmm
