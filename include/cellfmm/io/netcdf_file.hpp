#pragma once

#include <netcdf.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"

namespace cellfmm::detail {

/// An open NetCDF file, addressed by names. Every failure throws.
class NetcdfFile {
 public:
  using Place = std::initializer_list<std::size_t>;
  enum class Access { read, write, create, create_huge };

  /// A huge file may have over 4 GiB in a variable, but fewer programs read it.
  NetcdfFile(const std::filesystem::path& path, Access access)
      : failure_(message("cannot ", access == Access::read ? "read " : "write ", path.string())) {
    // An absolute path cannot be mistaken for a URL.
    const std::string name = std::filesystem::absolute(path);
    if (access == Access::read || access == Access::write) {
      check(nc_open(name.c_str(), access == Access::read ? NC_NOWRITE : NC_WRITE, &id_));
    } else {
      check(nc_create(name.c_str(), access == Access::create ? NC_64BIT_OFFSET : NC_64BIT_DATA,
                      &id_));
    }
    if (int before = 0; access != Access::read) {
      nc_set_fill(id_, NC_NOFILL, &before);
    }
  }
  NetcdfFile(const NetcdfFile&) = delete;
  NetcdfFile& operator=(const NetcdfFile&) = delete;
  ~NetcdfFile() {
    if (id_ >= 0) {
      nc_close(id_);
    }
  }

  /// A length of 0 grows with the records.
  void define_dimension(const char* name, std::size_t length) {
    int dimension = 0;
    check(nc_def_dim(id_, name, length, &dimension));
  }

  void define(const char* name, nc_type type, const std::vector<const char*>& dimensions,
              std::string_view unit = {}) {
    std::vector<int> ids(dimensions.size());
    for (std::size_t k = 0; k < ids.size(); ++k) {
      check(nc_inq_dimid(id_, dimensions[k], &ids[k]));
    }
    int made = 0;
    check(nc_def_var(id_, name, type, static_cast<int>(ids.size()), ids.data(), &made));
    if (!unit.empty()) {
      check(nc_put_att_text(id_, made, "units", unit.size(), unit.data()));
    }
  }

  void set_text(const std::string& name, std::string_view text) {
    check(nc_put_att_text(id_, NC_GLOBAL, name.c_str(), text.size(), text.data()));
  }
  /// Of the whole file, unless a variable is named.
  void set_numbers(const std::string& name, std::span<const double> numbers,
                   const char* of = nullptr) {
    check(nc_put_att_double(id_, of == nullptr ? NC_GLOBAL : variable(of), name.c_str(), NC_DOUBLE,
                            numbers.size(), numbers.data()));
  }

  void end_definitions() { check(nc_enddef(id_)); }

  void put(const char* name, const char* letters) {
    check(nc_put_var_text(id_, variable(name), letters));
  }
  void put(const char* name, Place start, Place count, const double* values) {
    check(nc_put_vara_double(id_, variable(name), start.begin(), count.begin(), values));
  }
  void get(const char* name, Place start, Place count, double* values) const {
    int rank = 0;
    check(nc_inq_varndims(id_, variable(name), &rank));
    check(std::cmp_equal(rank, start.size()) ? NC_NOERR : NC_EINVALCOORDS);
    check(nc_get_vara_double(id_, variable(name), start.begin(), count.begin(), values));
  }

  /// Calls `visit(name, a string or a vector of doubles)` for those of the whole file.
  template <class Visit>
  void for_each_attribute(const Visit& visit) const {
    int count = 0;
    check(nc_inq_natts(id_, &count));
    for (int k = 0; k < count; ++k) {
      std::array<char, NC_MAX_NAME + 1> name{};
      nc_type type = NC_NAT;
      std::size_t size = 0;
      check(nc_inq_attname(id_, NC_GLOBAL, k, name.data()));
      check(nc_inq_att(id_, NC_GLOBAL, name.data(), &type, &size));
      if (type == NC_CHAR) {
        std::string text(size, '\0');
        check(nc_get_att_text(id_, NC_GLOBAL, name.data(), text.data()));
        visit(name.data(), text);
      } else {
        std::vector<double> numbers(size);
        check(nc_get_att_double(id_, NC_GLOBAL, name.data(), numbers.data()));
        visit(name.data(), numbers);
      }
    }
  }

  /// Hands all to the system, the count of records included.
  void flush() { check(nc_sync(id_)); }

  /// Unlike the destructor, it reports a failure.
  void close() {
    flush();
    check(nc_close(std::exchange(id_, -1)));
  }

 private:
  void check(int status) const { require(status == NC_NOERR, failure_, ": ", nc_strerror(status)); }

  [[nodiscard]] int variable(const char* name) const {
    int found = 0;
    check(nc_inq_varid(id_, name, &found));
    return found;
  }

  std::string failure_;
  int id_ = -1;
};

}  // namespace cellfmm::detail
