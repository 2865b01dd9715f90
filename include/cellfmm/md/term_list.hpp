#pragma once

#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/md/bonded_laws.hpp"
#include "cellfmm/simd/lanes.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Terms of one law, packed by lanes with all that stays the same from one sort to the next.
template <class Real, class Law>
class TermList {
 public:
  using Geometry = typename Law::template Geometry<Real>;
  static constexpr int atoms = Geometry::atoms;
  using Slots = std::array<int, atoms>;

  void clear() {
    blocks_.clear();
    next_lane_ = 0;
  }

  /// `centre(slot)` is the point that a slot's offset is measured from. A term that is not
  /// `counted` gives forces, but adds nothing to the tallies.
  template <class Centre>
  void add(const Topology& topology, int type, const Slots& slots, const Centre& centre,
           bool counted) {
    if (next_lane_ == 0) {
      // Lanes that stay spare have parameters of zero, and slots that are safe to touch.
      Block& block = blocks_.emplace_back();
      for (int a = 0; a < atoms; ++a) {
        block.slots[a].fill(slots[a]);
      }
    }
    Block& block = blocks_.back();
    const int lane = std::exchange(next_lane_, (next_lane_ + 1) % lanes);
    CELLFMM_UNROLL
    for (int a = 0; a < atoms; ++a) {
      block.slots[a][lane] = slots[a];
    }
    CELLFMM_UNROLL
    for (int k = 0; k + 1 < atoms; ++k) {
      const Vec3<Real> shift = vec_cast<Real>(centre(slots[k + 1]) - centre(slots[k]));
      block.shifts[k].x[lane] = shift.x;
      block.shifts[k].y[lane] = shift.y;
      block.shifts[k].z[lane] = shift.z;
    }
    const Packed parameters = Law::pack(Law::types(topology)[type]);
    for (std::size_t p = 0; p < parameters.size(); ++p) {
      block.parameters[p][lane] = static_cast<Real>(parameters[p]);
    }
    block.counted[lane] = counted ? 1 : 0;
  }

  /// Adds the forces by slot with `forces.add`, and to `Law::parts` tallies if there are any.
  template <class Forces>
  [[gnu::flatten]] void evaluate(const Topology& topology, const Vec3<const Real*> offsets,
                                 const Forces forces, Tally* tallies) const {
    for (const Block& block : blocks_) {
      const Links<Real, atoms> links = gather_links(block, offsets);
      const Geometry geometry(links);
      const auto responses = Law::template evaluate<Real>(geometry, Parameters{block, topology});
      const auto slope =
          std::apply([](const auto&... part) { return (... + part.slope); }, responses);
      const Links<Real, atoms> gradient = geometry.gradient(slope);
      CELLFMM_UNROLL
      for (int a = 0; a < atoms; ++a) {
        const Vector force = a == 0           ? gradient[0]
                             : a == atoms - 1 ? -gradient[a - 1]
                                              : gradient[a] - gradient[a - 1];
        simd::for_each_lane<Real>(
            force, [&](int lane, const Vec3<Real>& f) { forces.add(block.slots[a][lane], f); });
      }
      for (int part = 0; tallies && part < Law::parts; ++part) {
        tallies[part] += tally(block, links, geometry, responses[part]);
      }
    }
  }

 private:
  static constexpr int lanes = simd::width<Real>;
  using Batch = simd::Batch<Real>;
  using Vector = Vec3<Batch>;
  using Lanes = std::array<Real, lanes>;
  using Packed = decltype(Law::pack({}));

  struct alignas(Batch) Block {
    std::array<Vec3<Lanes>, atoms - 1> shifts;  // What each link has from the cells' centres.
    std::array<Lanes, std::tuple_size_v<Packed>> parameters;
    Lanes counted;
    std::array<std::array<int, lanes>, atoms> slots;
  };

  struct Parameters {
    const Block& block;
    const Topology& topology;

    Batch operator()(int k) const { return simd::load(block.parameters[k].data()); }
  };

  static Links<Real, atoms> gather_links(const Block& block, const Vec3<const Real*>& offsets) {
    const auto offset = [&](int a) {
      const int* slots = block.slots[a].data();
      return Vector{simd::gather(offsets.x, slots), simd::gather(offsets.y, slots),
                    simd::gather(offsets.z, slots)};
    };
    Links<Real, atoms> links;
    Vector from = offset(0);
    CELLFMM_UNROLL
    for (int k = 0; k + 1 < atoms; ++k) {
      const Vec3<Lanes>& shift = block.shifts[k];
      const Vector to = offset(k + 1);
      links[k] = (to - from) + Vector{simd::load(shift.x.data()), simd::load(shift.y.data()),
                                      simd::load(shift.z.data())};
      from = to;
    }
    return links;
  }

  /// Summed block by block, so that long sums are in double precision.
  template <class Slope>
  static Tally tally(const Block& block, const Links<Real, atoms>& links, const Geometry& geometry,
                     const Response<Real, Slope>& response) {
    const Batch counted = simd::load(block.counted.data());
    const Links<Real, atoms> gradient = geometry.gradient(response.slope);
    simd::OuterSum<Real> virial;
    for (int k = 0; k + 1 < atoms; ++k) {
      virial.add(links[k] * -counted, gradient[k]);
    }
    return {simd::sum(simd::keep_if<Real>(counted > Batch(0), response.energy)), virial.total()};
  }

  std::vector<Block> blocks_;
  int next_lane_ = 0;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
