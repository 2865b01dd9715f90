#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/fixed_width.hpp"

/// The header and the sections of a LAMMPS data file, whatever they mean.
namespace cellfmm::detail::lammps {

using fixed_width::excerpt;
using fixed_width::to_number;
using Words = std::vector<std::string_view>;

/// Overwrites `words` with those before any comment.
inline void split_line(std::string_view line, Words& words) {
  fixed_width::split(
      line.substr(0, line.find('#')), [](char c) { return fixed_width::is_blank(c); }, words);
}

inline Words words_of(std::string_view line) {
  Words words;
  split_line(line, words);
  return words;
}

inline std::string joined(std::span<const std::string_view> words, std::string_view between = " ") {
  std::string text;
  for (const std::string_view word : words) {
    text.append(text.empty() ? "" : between).append(word);
  }
  return text;
}

/// Whether a word is in a list such as "this|that".
inline bool is_among(std::string_view word, std::string_view list) {
  return word.find('|') == word.npos &&
         message('|', list, '|').find(message('|', word, '|')) != word.npos;
}

/// A cursor over the lines that hold more than a comment.
class Row {
 public:
  explicit Row(const fixed_width::Lines& lines) : lines_(lines) {}

  bool next() {
    while (lines_.next()) {
      if (split_line(lines_.line(), words_); !words_.empty()) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] const fixed_width::Lines& lines() const { return lines_; }
  [[nodiscard]] const Words& words() const { return words_; }
  [[nodiscard]] int size() const { return static_cast<int>(words_.size()); }

  template <class... Parts>
  void require(bool condition, const Parts&... parts) const {
    if (!condition) [[unlikely]] {
      lines_.fail(parts...);
    }
  }

  /// Throws unless there are as many columns as `names` describes, with or without `optional` more.
  void expect(int count, std::string_view names, int optional = 0) const {
    require(size() == count || size() == count + optional, "there are ", size(),
            " columns where the style has: ", names,
            lines_.at_end() ? "; is the file cut off?" : "");
  }

  template <class Number = double>
  [[nodiscard]] Number number(int column) const {
    const auto value = to_number<Number>(words_[column]);
    if (!value) [[unlikely]] {
      lines_.fail("column ", column + 1, " is ", excerpt(words_[column]),
                  std::is_integral_v<Number> ? ", not an integer" : ", not a finite number");
    }
    return *value;
  }

 private:
  fixed_width::Lines lines_;
  Words words_;
};

/// Rows are parsed only on request, and only once they have been counted, so memory is bounded by
/// the file's size, not by its claims.
class DataFile {
 public:
  explicit DataFile(const std::filesystem::path& path)
      : file_(path.string()), text_(fixed_width::load_text(path)) {
    fixed_width::Lines lines(file_, text_);
    lines.next();
    title_ = lines.line();
    Section* section = nullptr;
    for (Row row(lines); row.next();) {
      // A row may start with a type label, but only a section's name has no digit at all.
      if (std::ranges::none_of(row.words(), has_digit)) {
        section = &start_section(row);
      } else if (section != nullptr) {
        ++section->rows;
      } else {
        read_header_line(row);
      }
    }
    require(count("atoms") > 0, file_,
            ": the header, which follows one line of title, counts no atoms");
  }
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::string_view title() const { return title_; }
  [[nodiscard]] bool has(const std::string& section) const { return sections_.contains(section); }

  /// The numbers before a keyword of the header; none if it is not there.
  [[nodiscard]] std::span<const double> header(const std::string& keyword) const {
    const auto found = header_.find(keyword);
    return found == header_.end() ? std::span<const double>{} : found->second;
  }
  [[nodiscard]] int count(const std::string& keyword) const {
    return header(keyword).empty() ? 0 : static_cast<int>(header(keyword)[0]);
  }

  /// The comment after a section's name, if there is one.
  [[nodiscard]] std::string_view hint(const std::string& section) const {
    const std::string_view line = has(section) ? sections_.at(section).start.line() : "";
    return line.find('#') == line.npos ? "" : line.substr(line.find('#') + 1);
  }

  /// Throws unless a section has `count` rows. One with none need not be there.
  void expect(const std::string& name, std::int64_t count) const {
    require(count == 0 || has(name), file_, ": there is no section ", name,
            name.ends_with("Coeffs")
                ? "; coefficients must be in the data file, as write_data puts them"
                : "; is the file cut off?");
    const std::int64_t rows = has(name) ? sections_.at(name).rows : 0;
    require(rows == count, file_, ": section ", name, " has ", rows,
            " rows where the header calls for ", count,
            rows < count ? "; is the file cut off?" : "");
  }

  /// Calls `visit(row)` for each of the `count` rows of a section.
  template <class Visit>
  void for_each_row(const std::string& name, std::int64_t count, const Visit& visit) const {
    expect(name, count);
    if (count > 0) {
      for (Row row(sections_.at(name).start); count > 0 && row.next(); --count) {
        visit(row);
      }
    }
  }

 private:
  struct Section {
    fixed_width::Lines start;  ///< On the line of its name.
    std::int64_t rows = 0;
  };

  static bool has_digit(std::string_view word) {
    return std::ranges::any_of(word, [](char c) { return '0' <= c && c <= '9'; });
  }

  Section& start_section(const Row& row) {
    const std::string name = joined(row.words());
    const bool is_known = is_among(
        name,
        "Atoms|Velocities|Masses|Bonds|Angles|Dihedrals|Impropers|Pair Coeffs|PairIJ Coeffs|"
        "Bond Coeffs|Angle Coeffs|Dihedral Coeffs|Improper Coeffs|Atom Type Labels|"
        "Bond Type Labels|Angle Type Labels|Dihedral Type Labels|Improper Type Labels");
    row.require(is_known, "not supported: the section ", excerpt(name));
    const auto [entry, is_new] = sections_.try_emplace(name, Section{row.lines()});
    row.require(is_new, "the section ", name, " appears twice");
    entry->second.start.enter(entry->first);
    return entry->second;
  }

  void read_header_line(const Row& row) {
    const Words& words = row.words();
    const auto first_name = std::ranges::find_if_not(words, has_digit);
    const std::string keyword = joined({first_name, words.end()});
    const bool is_unsupported = is_among(keyword, "crossterms|ellipsoids|lines|triangles|bodies");
    const bool is_count =
        is_unsupported || (keyword.starts_with("extra ") && keyword.ends_with(" per atom")) ||
        is_among(keyword,
                 "atoms|bonds|angles|dihedrals|impropers|atom types|bond types|angle types|"
                 "dihedral types|improper types");
    const int size = is_count                                                  ? 1
                     : is_among(keyword, "xlo xhi|ylo yhi|zlo zhi")            ? 2
                     : is_among(keyword, "xy xz yz|avec|bvec|cvec|abc origin") ? 3
                                                                               : -1;
    row.require(first_name - words.begin() == size, excerpt(joined(words)),
                " is not a line of a LAMMPS header");
    const auto [entry, is_new] = header_.try_emplace(keyword);
    row.require(is_new, "the header gives ", excerpt(keyword), " twice");
    if (is_count) {
      constexpr int most = std::numeric_limits<int>::max();
      const auto number = row.number<std::int64_t>(0);
      row.require(0 <= number && number <= most, "the number of ", excerpt(keyword), " is ", number,
                  ", outside 0 to ", most);
      row.require(!is_unsupported || number == 0, "not supported: ", keyword,
                  keyword == "crossterms" ? " (fix cmap)" : "");
    }
    for (int k = 0; k < size; ++k) {
      entry->second.push_back(row.number(k));
    }
  }

  std::string file_;
  std::string text_;
  std::string_view title_;
  std::map<std::string, std::vector<double>> header_;
  std::map<std::string, Section> sections_;
};

/// The types of atoms or of one kind of term, which rows give by number or by label.
class Types {
 public:
  /// `name` is "Atom" or "Bond", say, and `keyword` is that of their count.
  Types(const DataFile& data, const std::string& name, const std::string& keyword)
      : data_(data), count_(data.count(keyword)) {
    if (const std::string section = name + " Type Labels"; data.has(section)) {
      for_each_row(section, [&](const Row& row, int type) {
        row.expect(2, "type label");
        row.require(labels_.try_emplace(row.words()[1], type).second, "the label is used twice");
      });
    }
  }

  [[nodiscard]] int count() const { return count_; }

  /// The type in a column, counted from 0.
  [[nodiscard]] int at(const Row& row, int column) const {
    const std::string_view word = row.words()[column];
    if (const auto number = to_number<int>(word); number && 1 <= *number && *number <= count_) {
      return *number - 1;
    }
    const auto label = labels_.find(word);
    if (label == labels_.end()) {
      row.lines().fail("the type ", excerpt(word), " is neither a label nor a number from 1 to ",
                       count_);
    }
    return label->second;
  }

  /// What `read(row)` makes of each type's one row in a section.
  template <class Read>
  [[nodiscard]] auto table(const std::string& section, const Read& read) const {
    data_.expect(section, count_);
    std::vector<std::invoke_result_t<Read, const Row&>> values(count_);
    for_each_row(section, [&](const Row& row, int type) { values[type] = read(row); });
    return values;
  }

 private:
  template <class Visit>
  void for_each_row(const std::string& section, const Visit& visit) const {
    data_.expect(section, count_);
    std::vector<bool> seen(count_);
    data_.for_each_row(section, count_, [&](const Row& row) {
      const int type = at(row, 0);
      row.require(!seen[type], "type ", type + 1, " has a row already");
      seen[type] = true;
      visit(row, type);
    });
  }

  const DataFile& data_;
  int count_;
  std::map<std::string_view, int> labels_;
};

}  // namespace cellfmm::detail::lammps
