#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/fixed_width.hpp"

namespace cellfmm::detail::prmtop {

/// The one repeated field of a %FORMAT line.
struct FieldFormat {
  bool is_text = false;
  int width = 0;  ///< 0 if the format is not understood.
};

/// Understands "(10I8)", "(5E16.8)", "(8(F9.5))", "(1P5E16.8)" and "(a80)". Mixed formats, such as
/// "(i2,a78)", are not understood; no section that is read has one.
inline FieldFormat parse_format(std::string_view format) {
  const std::size_t letter = format.find_first_of("AaIiEeFfGgDd");
  const std::size_t digits = format.find_first_of("0123456789", letter);
  if (digits == std::string_view::npos || format.find(',', letter) != std::string_view::npos ||
      !format.ends_with(')')) {
    return {};
  }
  FieldFormat field{.is_text = format[letter] == 'a' || format[letter] == 'A'};
  std::from_chars(format.data() + digits, format.data() + format.size(), field.width);
  return field;
}

/// The %FLAG sections of a prmtop file, whatever they mean. Values are parsed only on request, and
/// only once they have been counted, so memory is bounded by the file's size, not by its claims.
class Sections {
 public:
  explicit Sections(const std::filesystem::path& path)
      : file_(path.string()), text_(fixed_width::load_text(path)) {
    fixed_width::Lines lines(file_, text_);
    while (lines.next_filled()) {
      if (lines.line().front() == '%' && !in_title(lines.line())) {
        read_directive(lines);
      } else {
        count_values(lines);
      }
    }
    require(!sections_.empty(), file_, ": not an AMBER topology: it has no %FLAG line");
    if (!sections_.back().has_format) {
      lines.fail("there is no %FORMAT line; is the file cut off?");
    }
  }
  Sections(const Sections&) = delete;
  Sections& operator=(const Sections&) = delete;

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  [[nodiscard]] std::int64_t size(std::string_view name) const { return get(name).size; }

  [[nodiscard]] bool any_name_contains(std::string_view part) const {
    return std::ranges::any_of(sections_, [&](const Section& section) {
      return section.name.find(part) != std::string_view::npos;
    });
  }

  [[nodiscard]] std::vector<std::string_view> names() const {
    std::vector<std::string_view> all(sections_.size());
    std::transform(sections_.begin(), sections_.end(), all.begin(),
                   [](const Section& section) { return section.name; });
    return all;
  }

  template <class... Parts>
  [[noreturn]] void fail(std::string_view name, const Parts&... parts) const {
    cellfmm::fail(file_, ": section ", name, ": ", parts...);
  }

  /// Throws unless the section is there and has `count` values.
  void expect(std::string_view name, std::int64_t count) const {
    const Section& section = get(name);
    if (section.format.width == 0) {
      fail(name, "its %FORMAT is not understood");
    }
    if (section.size != count) {
      const bool cut = &section == &sections_.back() && section.size < count;
      fail(name, "it has ", section.size, " values where ", count, " are expected",
           cut ? "; is the file cut off?" : "");
    }
  }

  /// The `count` values of a section, as numbers or as views that live as long as this object.
  template <class Value>
  [[nodiscard]] std::vector<Value> read(std::string_view name, std::int64_t count) const {
    expect(name, count);
    const Section& section = get(name);
    if (section.format.is_text != std::is_same_v<Value, std::string_view>) {
      fail(name, "its %FORMAT is for ", section.format.is_text ? "text" : "numbers");
    }
    const int width = section.format.width;
    std::vector<Value> values;
    values.reserve(count);
    for (fixed_width::Lines lines = section.start; std::ssize(values) < count;) {
      lines.next_filled();
      const int fields = lines.line().starts_with("%COMMENT") ? 0 : count_fields(lines, width);
      for (int k = 0; k < fields; ++k) {
        if constexpr (std::is_same_v<Value, std::string_view>) {
          values.push_back(lines.field(k, width));
        } else {
          values.push_back(lines.number<Value>(k, width));
        }
      }
    }
    return values;
  }

  /// Turns an index that counts from 1, the `entry`th of a section, into one that counts from 0.
  [[nodiscard]] int index(std::string_view name, std::int64_t entry, std::int64_t value,
                          std::int64_t count) const {
    if (value < 1 || value > count) [[unlikely]] {
      fail(name, "value ", entry + 1, " gives the index ", value, ", outside 1 to ", count);
    }
    return static_cast<int>(value - 1);
  }

 private:
  struct Section {
    std::string_view name;
    fixed_width::Lines start;  ///< On the line before the values.
    FieldFormat format{};
    bool has_format = false;
    std::int64_t size = 0;
  };

  /// Names are set flush left, so the last of a line may be short.
  static int count_fields(const fixed_width::Lines& lines, int width) {
    return static_cast<int>((lines.line().size() + width - 1) / width);
  }

  /// A title is free text, and may start with a per cent sign.
  [[nodiscard]] bool in_title(std::string_view line) const {
    return !sections_.empty() && sections_.back().has_format &&
           sections_.back().name.ends_with("TITLE") && !line.starts_with("%FLAG");
  }

  void read_directive(fixed_width::Lines& lines) {
    const std::string_view line = lines.line();
    const bool awaits_format = !sections_.empty() && !sections_.back().has_format;
    if (line.starts_with("%FLAG") && !awaits_format) {
      const std::string_view name = fixed_width::trim(line.substr(5));
      lines.enter(name);
      if (has(name)) {
        lines.fail("the section appears twice");
      }
      sections_.push_back({.name = name, .start = lines});
    } else if (line.starts_with("%FORMAT") && awaits_format) {
      Section& section = sections_.back();
      section.start = lines;
      section.format = parse_format(line.substr(7));
      section.has_format = true;
    } else if (!line.starts_with("%COMMENT") && !line.starts_with("%VERSION")) {
      lines.fail("unexpected ", fixed_width::excerpt(line),
                 lines.at_end() ? "; is the file cut off?" : "");
    }
  }

  void count_values(const fixed_width::Lines& lines) {
    if (sections_.empty()) {
      lines.fail("not an AMBER topology: expected %VERSION or %FLAG, found ",
                 fixed_width::excerpt(lines.line()),
                 " (topologies from before AMBER 7 are not read)");
    }
    Section& section = sections_.back();
    if (!section.has_format) {
      lines.fail("there is no %FORMAT line before the values");
    }
    if (const auto [is_text, width] = section.format; width > 0) {
      section.size += is_text ? count_fields(lines, width) : lines.count_numbers(width);
    }
  }

  [[nodiscard]] const Section* find(std::string_view name) const {
    const auto found = std::find_if(sections_.begin(), sections_.end(),
                                    [&](const Section& section) { return section.name == name; });
    return found == sections_.end() ? nullptr : &*found;
  }

  [[nodiscard]] const Section& get(std::string_view name) const {
    const Section* section = find(name);
    if (section == nullptr) {
      fail(name, "it is missing; is the file cut off? Its last section is ", sections_.back().name);
    }
    return *section;
  }

  std::string file_;
  std::string text_;
  std::vector<Section> sections_;
};

}  // namespace cellfmm::detail::prmtop
