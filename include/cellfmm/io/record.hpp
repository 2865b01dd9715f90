#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "cellfmm/core/digest.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// The small values of a checkpoint, by name. A value is a string, a number (integers up to 2^53),
/// an enumeration, a `Vec3`, a `Mat3`, a `std::vector` of numbers, or a struct whose
/// `for_each_field(visit)` calls `visit(name, member)` with such values.
class Record {
 public:
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::string, std::string> texts;

  template <class T>
  void put(const std::string& name, T value) {
    if constexpr (has_fields<T>) {
      value.for_each_field([&](const char* field, auto& v) { put(name + '_' + field, v); });
    } else if constexpr (std::is_same_v<T, std::string>) {
      texts[name] = value;
    } else {
      std::vector<double>& list = numbers[name] = {};
      for_each_number(value, [&](auto number) { list.push_back(static_cast<double>(number)); });
    }
  }

  /// Throws if it is missing or has another shape.
  template <class T>
  [[nodiscard]] T get(const std::string& name) const {
    T value{};
    if constexpr (has_fields<T>) {
      value.for_each_field(
          [&]<class Field>(const char* field, Field& v) { v = get<Field>(name + '_' + field); });
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = find(texts, name);
    } else {
      const std::vector<double>& list = find(numbers, name);
      if constexpr (std::ranges::range<T>) {
        value.resize(list.size());
      }
      std::size_t used = 0;
      for_each_number(value, [&]<class Number>(Number& number) {
        number = static_cast<Number>(used < list.size() ? list[used] : 0);
        ++used;
      });
      require(used == list.size(), "the checkpoint's ", name, " has the wrong length");
    }
    return value;
  }

  [[nodiscard]] std::int64_t digest() const {
    Digest digest;
    for (const auto& [name, list] : numbers) {
      digest.add(name, list);
    }
    for (const auto& [name, text] : texts) {
      digest.add(name, text);
    }
    return digest.value();
  }

 private:
  struct AnyVisit {
    template <class T>
    void operator()(const char* /*name*/, T& /*member*/) const {}
  };

  template <class T>
  static constexpr bool has_fields = requires(T value) {
    value.for_each_field(AnyVisit{});
  };

  template <class Value>
  static const Value& find(const std::map<std::string, Value>& values, const std::string& name) {
    const auto found = values.find(name);
    require(found != values.end(), "the checkpoint has no ", name);
    return found->second;
  }

  template <class T, class Visit>
  static void for_each_number(T& value, const Visit& visit) {
    if constexpr (std::is_scalar_v<T>) {
      visit(value);
    } else if constexpr (std::ranges::range<T>) {
      std::ranges::for_each(value, visit);
    } else {
      for (int axis = 0; axis < 3; ++axis) {
        for_each_number(value[axis], visit);
      }
    }
  }
};

}  // namespace cellfmm
