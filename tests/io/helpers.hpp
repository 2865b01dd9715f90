#pragma once

#include <string>

#include "support/catch.hpp"

namespace cellfmm::test {

/// The text with each `from`, of which there must be one, changed into `to`.
inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace cellfmm::test
