#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "cellfmm/io/amber.hpp"
#include "cellfmm/io/checkpoint.hpp"
#include "cellfmm/io/trajectory.hpp"
#include "dynamics/rig.hpp"
#include "support/scratch_folder.hpp"

namespace cellfmm::test::files {

/// A name in rank 0's folder, on all ranks.
std::string shared_name(const ScratchFolder& folder, const char* name) {
  std::string path = folder.path() / name;
  world().broadcast(path);
  return path;
}

TEST_CASE("a record gives back what it was given") {
  StepPlan plan{.fmm = {.cells = {4, 6, 8}, .cross_rank = CrossRank::recomputed}, .skin = 0.1 / 3};
  Record record;
  record.put("plan", plan);
  record.put("step", (std::int64_t{1} << 52) + 1);
  record.put("cuts", std::vector{0, 3, 7});
  record.put("text", std::string("two\nlines"));
  CHECK(record.get<StepPlan>("plan").fmm == plan.fmm);
  CHECK(record.get<StepPlan>("plan").skin == plan.skin);
  CHECK(record.get<std::int64_t>("step") == (std::int64_t{1} << 52) + 1);
  CHECK(record.get<std::vector<int>>("cuts") == std::vector{0, 3, 7});
  CHECK(record.get<std::string>("text") == "two\nlines");
  CHECK_THROWS_WITH(record.get<double>("other"), Contains("has no other"));
  CHECK_THROWS_WITH(record.get<Mat3>("cuts"), Contains("wrong length"));
}

TEST_CASE("a checkpoint is exact, is an AMBER restart, and knows its system", "[mpi]") {
  const ScratchFolder folder;
  const std::string path = shared_name(folder, "run.rst7");
  const System system = in_triclinic_box(tiny_solution());
  Rig<float> rig(world(), system, {fixed({3, 3, 3}, 0, 4, 0.6).step, {}, {}});
  rig.start();
  rig.advance(2, 0.0005);
  const Domain<float>& domain = rig.domain;
  write_checkpoint(
      world(), path,
      {domain.topology(), domain.box(), domain.atoms(), domain.sorted_positions(), 1.5}, {});
  const std::vector<Vec3d> positions = rig.positions();
  const std::vector<Vec3d> velocities = by_id(domain, domain.atoms().velocity);
  const auto restored = [&](const System& from) {
    Model model = assemble(from, {}, world().worker());
    Checkpoint(world(), path).restore(model);
    return model;
  };

  SECTION("read back") {
    const Model model = restored(tiny_solution());
    CHECK(model.box == system.box);
    int wrong = 0;
    for (int i = 0; i < model.atoms.size(); ++i) {
      const std::int64_t id = model.atoms.id[i];
      wrong +=
          model.atoms.position[i] != positions[id] || model.atoms.velocity[i] != velocities[id];
    }
    CHECK(wrong == 0);
    const Coordinates amber = read_amber_coordinates(path);
    CHECK(amber.time == 1.5);
    CHECK(reference::rms_difference(amber.positions, positions) < 1e-14);
    CHECK(reference::rms_difference(amber.velocities, velocities) < 1e-14);
    CHECK(reference::rms_difference(amber.box.value_or(Box{}).vectors.rows,
                                    system.box.vectors.rows) < 1e-14);
  }
  SECTION("another system") {
    System other = system;
    other.force_field.angles[0].k *= 1.001;
    CHECK_THROWS_WITH(restored(other), Contains("another system"));
    CHECK_THROWS_WITH(restored(without_box(system)), Contains("another system"));
    CHECK_THROWS_WITH(restored(solution()), Contains("atoms, not"));
  }
  SECTION("cut off") {
    on_root(world(),
            [&] { std::filesystem::resize_file(path, std::filesystem::file_size(path) - 8); });
    CHECK_THROWS_WITH(restored(system), Contains("damaged or cut off"));
  }
  SECTION("changed") {
    const auto [name, text] = GENERATE(table<std::string, std::string>(
        {{"cellfmm_format", "checkpoint format 99"}, {"cellfmm_atoms", "damaged"}}));
    on_root(world(), [&, attribute = name] {
      detail::NetcdfFile(path, detail::NetcdfFile::Access::write)
          .set_numbers(attribute, std::vector{99.0});
    });
    CHECK_THROWS_WITH(restored(system), Contains(text));
  }
  on_root(world(), [] {});  // The folder must outlast every rank's reading.
}

TEST_CASE("a trajectory is in input order, and can be cut back", "[mpi]") {
  const ScratchFolder folder;
  const std::string path = shared_name(folder, "run.nc");
  // More atoms than one piece holds.
  const AssembleOptions tiles{.replicate = {6, 6, 6}};
  const Model model = assemble(tiny_solution(), tiles, world().worker());
  const std::vector<Vec3d> expected = gather_in_order(world(), model.atoms, model.atoms.position);
  REQUIRE(model.topology.atom_count > 1 << 16);
  TrajectoryMark mark;
  {
    TrajectoryWriter writer{world(), path};
    writer.write(0.25, model.box, model.atoms);
    mark = writer.secure();
    writer.write(0.5, model.box, model.atoms);
  }
  TrajectoryWriter{world(), path, mark}.secure();
  if (world().rank() == 0) {
    const Coordinates frame = read_amber_netcdf(path);  // It refuses more frames than one.
    CHECK(frame.time == 0.25);
    CHECK(frame.box.value_or(Box{}).volume() == Approx(model.box.volume()));
    CHECK(reference::rms_difference(frame.positions, expected) < 1e-6);
  }
  ++mark.bytes;
  CHECK_THROWS_WITH(TrajectoryWriter(world(), path, mark), Contains("shorter"));
}

}  // namespace cellfmm::test::files
