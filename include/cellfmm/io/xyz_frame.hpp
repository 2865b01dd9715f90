#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"
#include "cellfmm/io/xyz_text.hpp"

namespace cellfmm {
namespace detail::xyz {

inline Mat3 to_matrix(std::string_view key, std::string_view value) {
  const std::vector<double> n = to_numbers(key, value, 9);
  return {{{{n[0], n[1], n[2]}, {n[3], n[4], n[5]}, {n[6], n[7], n[8]}}}};
}

inline std::vector<double> flattened(std::span<const Vec3d> vectors) {
  std::vector<double> numbers;
  numbers.reserve(3 * vectors.size());
  for (const Vec3d& v : vectors) {
    numbers.insert(numbers.end(), {v.x, v.y, v.z});
  }
  return numbers;
}

}  // namespace detail::xyz

/// `width` numbers for each atom, one atom after another.
struct XyzColumn {
  std::string name;
  std::size_t width = 1;
  std::vector<double> values{};
};

/// One frame of extended XYZ, in whatever units the file has. Names and keys are matched in any
/// letter case, and asking for one that is missing or has another shape throws.
struct XyzFrame {
  Box box = Box::open();
  std::vector<std::string> species{};  ///< if empty, every atom is written as X
  std::vector<Vec3d> positions{};
  std::vector<XyzColumn> columns{};  ///< the numeric columns other than the positions
  /// The pairs of line 2 other than Lattice, Properties and pbc, without their quotes.
  std::vector<std::pair<std::string, std::string>> info{};

  [[nodiscard]] std::size_t size() const { return positions.size(); }

  /// Null if there is none.
  [[nodiscard]] const XyzColumn* find_column(std::string_view name) const {
    const auto found = std::ranges::find_if(
        columns, [&](const XyzColumn& c) { return detail::xyz::same_word(c.name, name); });
    return found == columns.end() ? nullptr : &*found;
  }

  /// Null if there is none.
  [[nodiscard]] const std::string* find_info(std::string_view key) const {
    const auto found = std::ranges::find_if(
        info, [&](const auto& pair) { return detail::xyz::same_word(pair.first, key); });
    return found == info.end() ? nullptr : &found->second;
  }

  [[nodiscard]] std::vector<double> scalars(std::string_view name) const { return values(name, 1); }

  [[nodiscard]] std::vector<Vec3d> vectors(std::string_view name) const {
    const std::vector<double>& numbers = values(name, 3);
    std::vector<Vec3d> result(numbers.size() / 3);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = {numbers[3 * i], numbers[3 * i + 1], numbers[3 * i + 2]};
    }
    return result;
  }

  /// The column `charge`, `charges` or `initial_charges`. If there are several, they must agree.
  [[nodiscard]] std::vector<double> charges() const {
    const char* chosen = nullptr;
    for (const char* name : {"charge", "charges", "initial_charges"}) {
      if (find_column(name) == nullptr) {
        continue;
      }
      chosen = chosen != nullptr ? chosen : name;
      const std::vector<double>& first = values(chosen, 1);
      const auto differs = std::ranges::mismatch(first, values(name, 1)).in1;
      require(differs == first.end(), "the columns ", chosen, " and ", name, " disagree for atom ",
              differs - first.begin() + 1, "; remove or rename one");
    }
    require(chosen != nullptr,
            "Properties has no numeric column charge, charges or initial_charges");
    return scalars(chosen);
  }

  [[nodiscard]] const std::string& text(std::string_view key) const {
    const std::string* value = find_info(key);
    require(value != nullptr, "line 2 has no key ", key);
    return *value;
  }
  [[nodiscard]] double number(std::string_view key) const {
    return detail::xyz::to_numbers(key, text(key), 1)[0];
  }
  /// Nine numbers, row by row.
  [[nodiscard]] Mat3 matrix(std::string_view key) const {
    return detail::xyz::to_matrix(key, text(key));
  }

  /// Appends a column, and drops any other of that name.
  void set_column(XyzColumn column) {
    std::erase_if(columns,
                  [&](const auto& c) { return detail::xyz::same_word(c.name, column.name); });
    columns.push_back(std::move(column));
  }
  void set_column(std::string name, std::span<const double> numbers) {
    set_column({std::move(name), 1, {numbers.begin(), numbers.end()}});
  }
  void set_column(std::string name, std::span<const Vec3d> triples) {
    set_column({std::move(name), 3, detail::xyz::flattened(triples)});
  }

  /// Appends a pair, and drops any other with that key. Numbers must be finite.
  void set_info(std::string key, std::string value) {
    std::erase_if(info, [&](const auto& pair) { return detail::xyz::same_word(pair.first, key); });
    info.emplace_back(std::move(key), std::move(value));
  }
  void set_info(std::string key, double value) { set_numbers(std::move(key), {&value, 1}); }
  void set_info(std::string key, const Mat3& value) {
    set_numbers(std::move(key), detail::xyz::flattened(value.rows));
  }

 private:
  [[nodiscard]] const std::vector<double>& values(std::string_view name, std::size_t width) const {
    const XyzColumn* column = find_column(name);
    require(column != nullptr, "Properties has no numeric column ", name);
    require(column->width == width, "the column ", name, " has ", column->width,
            " numbers for each atom, not ", width);
    return column->values;
  }

  void set_numbers(std::string key, std::span<const double> numbers) {
    std::string value;
    detail::xyz::append_numbers(value, numbers);
    set_info(std::move(key), std::move(value));
  }
};

}  // namespace cellfmm
