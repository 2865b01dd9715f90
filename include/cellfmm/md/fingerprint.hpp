#pragma once

#include <cstdint>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/digest.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {
namespace detail {

/// Of parameters and not of their places in tables, which mean nothing.
inline std::int64_t digest_of(const Topology& topology, const AtomKind& kind,
                              Digest::Digits digits) {
  const ForceField& field = topology.force_field;
  Digest digest{digits};
  digest.add(kind.mass, kind.charge, kind.group_size, kind.excluded);
  const auto add_terms = [&](const auto& terms, const auto& types, const auto... members) {
    for (const auto& term : terms) {
      digest.add(term.atoms, (types[term.type].*members)...);
    }
  };
  add_terms(kind.bonds, field.bonds, &Harmonic::k, &Harmonic::rest);
  add_terms(kind.angles, field.angles, &Harmonic::k, &Harmonic::rest);
  add_terms(kind.torsions, topology.torsion_series, &TorsionSeries::cosine, &TorsionSeries::sine);
  add_terms(kind.impropers, field.impropers, &Improper::k, &Improper::rest);
  add_terms(kind.cmaps, field.cmaps, &Cmap::energies);
  add_terms(kind.corrections, topology.pair_corrections, &PairCorrection::coulomb,
            &PairCorrection::c12, &PairCorrection::c6);
  for (int other = 0; other < field.lj_types; ++other) {
    const LjCoefficients& lj = field.lj[kind.lj_type * field.lj_types + other];
    digest.add(lj.c12, lj.c6);
  }
  for (const GroupSite& site : kind.sites) {
    digest.add(site.parents, site.weights.first, site.weights.second);
  }
  if (kind.constrained_group >= 0) {
    for (const Constraint& c : topology.constrained_groups[kind.constrained_group].constraints) {
      digest.add(c.first, c.second, c.length);
    }
  }
  return digest.value();
}

}  // namespace detail

/// A number that tells systems apart by their atoms, terms and constraints, whatever their
/// positions and however they are spread over ranks. Collective.
inline std::int64_t fingerprint(const Communicator& comm, const Topology& topology,
                                const Atoms& atoms,
                                Digest::Digits digits = Digest::Digits::leading) {
  std::vector<std::int64_t> of_kind;
  of_kind.reserve(topology.kinds.size());
  for (const AtomKind& kind : topology.kinds) {
    of_kind.push_back(detail::digest_of(topology, kind, digits));
  }
  std::int64_t sum = 0;
  for (int i = 0; i < atoms.size(); ++i) {
    sum += Digest{}.add(atoms.id[i], of_kind[atoms.kind[i]]).value();
  }
  return Digest{}.add(comm.sum(sum)).value();
}

}  // namespace cellfmm
