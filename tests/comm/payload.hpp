#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "cellfmm/core/random.hpp"

namespace cellfmm::test {

/// Of a size that is no multiple of any word.
using Payload = std::array<std::uint8_t, 7>;

inline Payload payload_of(std::int64_t id) {
  const std::uint64_t hash = Random({.id = id}).bits();
  Payload payload;
  std::memcpy(payload.data(), &hash, sizeof payload);
  return payload;
}

}  // namespace cellfmm::test
