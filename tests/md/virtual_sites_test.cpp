#include "cellfmm/md/virtual_sites.hpp"

#include "cellfmm/md/overlap.hpp"
#include "cellfmm/md/thermostat.hpp"
#include "helpers.hpp"
#include "support/force_fields.hpp"

namespace cellfmm::test::virtual_sites {

/// Its sites have the bond that AMBER gives them, and velocities that must be ignored.
System four_site_solution() {
  System system = small_solution();
  add_water_sites(system);
  system.force_field.bonds.push_back({4e5, site_distance});
  for (const auto& [a, type] : system.sites) {
    system.bonds.push_back({{a[0], a[1]}, static_cast<int>(system.force_field.bonds.size()) - 1});
  }
  system.velocities.assign(system.size(), {0.1, 0.2, 0.3});
  return system;
}

/// Calls `visit(i)` for each site, which follows its oxygen and two hydrogens.
void for_each_site(const Atoms& atoms, const auto& visit) {
  for (int i = 0; i < atoms.size(); ++i) {
    if (atoms.inverse_mass[i] == 0) {
      visit(i);
    }
  }
}

TEST_CASE("A 4-site water is one rigid group with no terms") {
  const System system = four_site_solution();
  const Model model = assemble(system, {.replicate = {1, 2, 1}});
  const Topology& topology = model.topology;
  const Topology plain = assemble(small_solution(), {.replicate = {1, 2, 1}}).topology;
  CHECK(topology.site_count == 2 * std::ssize(system.sites));
  CHECK(degrees_of_freedom(topology) == degrees_of_freedom(plain));
  CHECK(topology.constrained_groups == plain.constrained_groups);

  std::int64_t sites = 0, as_expected = 0;
  for_each_site(model.atoms, [&](int i) {
    ++sites;
    for (int place = 0; place < 4; ++place) {
      const AtomKind& kind = topology.kinds[model.atoms.kind[i - 3 + place]];
      as_expected += kind.group_size == (place == 0 ? 4 : 0) && kind.skipped == 3 - place &&
                     kind.bonds.empty() && kind.corrections.empty() && !kind.linked;
    }
  });
  CHECK(sites == topology.site_count);
  CHECK(as_expected == 4 * sites);
}

TEST_CASE("Sites follow their waters, at rest, through steps and a thermostat", "[mpi]") {
  const Communicator comm(MPI_COMM_WORLD);
  Model model = assemble(four_site_solution(), {}, comm.worker());
  Atoms& atoms = model.atoms;
  const VirtualSites sites(model.topology);
  const auto check_sites = [&] {
    double speed = 0, error = 0;
    for_each_site(atoms, [&](int i) {
      const Vec3d* x = &atoms.position[i - 3];
      const Vec3d bisector = x[1] + x[2] - 2 * x[0];
      speed = worse(speed, norm(atoms.velocity[i]));
      error = worse(error, norm(x[0] + bisector * (site_distance / norm(bisector)) - x[3]));
    });
    CHECK(speed == 0);
    CHECK(error < 1e-9);
  };
  check_sites();

  Constraints constraints(model.topology);
  Thermostat thermostat(model.topology, {});
  constraints.enforce(atoms);
  draw_velocities(atoms, model.topology, comm, 300, 1);
  CHECK(temperature_of(comm.sum(kinetic_energy(atoms)), thermostat.degrees_of_freedom()) ==
        Approx(300));
  std::ranges::fill(atoms.force, Vec3d{100, 0, 0});
  for (int step = 0; step < 3; ++step) {
    kick(atoms, 0.002);
    constraints.drift(atoms, 0.002);
    sites.place(atoms);
    constraints.project_velocities(atoms);
    thermostat.apply(atoms, comm, step, 0.002);
  }
  check_sites();
  CHECK(norm(comm.sum_members(movement_of(atoms)).momentum) < 1e-10);
}

TEST_CASE("Spread forces do the work that the forces on the sites did") {
  System system = four_site_solution();
  system.force_field.sites = {{0.1, 0.25}};
  Model model = assemble(system);
  const VirtualSites sites(model.topology);
  Atoms& atoms = model.atoms;
  Atoms moved = atoms;
  Random random({.seed = 5});
  for (int i = 0; i < atoms.size(); ++i) {
    atoms.force[i] = random.normal_vector();
    moved.position[i] += random.normal_vector();
  }
  sites.place(moved);
  const auto work = [&] {
    double sum = 0;
    for (int i = 0; i < atoms.size(); ++i) {
      sum += dot(atoms.force[i], moved.position[i] - atoms.position[i]);
    }
    return sum;
  };
  const double before = work();
  sites.spread(atoms);
  CHECK(work() == Approx(before).epsilon(1e-12));
  double left = 0;
  for_each_site(atoms, [&](int i) { left += norm(atoms.force[i]); });
  CHECK(left == 0);
}

TEST_CASE("A site may be close to its own water alone") {
  const auto check_overlap = [](const System& system) {
    Domain<float> domain(Communicator(MPI_COMM_SELF), assemble(system),
                         {.fmm = {.cells = {3, 3, 3}}, .cutoff = 0.1});
    require_no_overlap(domain);
  };
  System system = four_site_solution();
  CHECK_NOTHROW(check_overlap(system));
  const auto [site, o, h, g] = system.sites[0].atoms;
  const Vec3d bisector = system.positions[h] + system.positions[g] - 2 * system.positions[o];
  chain_parts::add_atom(system, chain_parts::anion, -1,
                        system.positions[o] + bisector * (0.05 / norm(bisector)));
  system.velocities.clear();
  CHECK_THROWS_WITH(check_overlap(system),
                    Contains(message("atoms ", site + 1, " and ", system.size())));
}

TEST_CASE("A site that cannot be placed is refused") {
  const auto refuses = [](const char* text, const auto& change) {
    System system = four_site_solution();
    change(system, system.sites[0].atoms);
    CHECK_THROWS_WITH(assemble(system), Contains(text));
  };
  refuses("is a site but has a mass", [](System& s, auto& a) { s.masses[a[0]] = 1; });
  refuses("is not a site", [](System& s, auto& /*a*/) { s.sites.pop_back(); });
  refuses("twice as a site", [](System& s, auto& a) { s.sites[1].atoms = a; });
  refuses("but carries the site", [](System& /*s*/, auto& a) { a[2] = a[0] + 1; });
  refuses("are not joined", [](System& /*s*/, auto& a) { a[3] += 3; });
  refuses("has a bond to hydrogen", [](System& s, auto& a) {
    s.bonds_to_hydrogen.push_back({{a[0], a[2]}, 0});
  });
}

}  // namespace cellfmm::test::virtual_sites
