#pragma once

#include <lammps/library.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "cellfmm/comm/on_root.hpp"
#include "cellfmm/core/box.hpp"

namespace cellfmm::lammps {

inline std::string read_text(const std::string& path) {
  std::ifstream file{path};
  require(file && !std::filesystem::is_directory(path), "cannot read ", path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

/// A file without a name, so that not even a kill leaves it behind. Like LAMMPS's input and output,
/// it is on rank 0 alone.
class ScratchFile {
 public:
  ScratchFile(const Communicator& comm, const std::string& text) {
    on_root(comm, [&] {
      file_.reset(std::tmpfile());
      require(file_ && std::fputs(text.c_str(), file_.get()) >= 0 && std::fflush(file_.get()) == 0,
              "cannot write a temporary file");
      path_ = message("/proc/self/fd/", fileno(file_.get()));
    });
    comm.broadcast(path_);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::string path_;
};

/// One LAMMPS, through its C interface. Its errors become exceptions: `Error` if all ranks have it.
class Instance {
 public:
  Instance(const Communicator& comm, std::vector<char*> arguments) : comm_(comm) {
    const int count = static_cast<int>(arguments.size());
    arguments.push_back(nullptr);
    handle_ = lammps_open(count, arguments.data(), comm.handle(), nullptr);
    rethrow();
    require(handle_ != nullptr, "LAMMPS did not start");
    lammps_set_show_error(handle_, 0);
    require(setting("tagint") == sizeof(int),
            "this LAMMPS has 64-bit atom ids, which are not read");
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() {
    // Closing is collective, and the other ranks may not know of an error.
    if (!failed_alone_) {
      lammps_close(handle_);
    }
  }

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] void* handle() const { return handle_; }

  void command(const std::string& line) {
    lammps_command(handle_, line.c_str());
    rethrow();
  }

  /// Runs rank 0's text as a file, since `jump` and `label` work only in one.
  void run_script(const std::string& text) {
    const ScratchFile file{comm_, text};
    lammps_file(handle_, file.path().c_str());
    rethrow();
  }

  /// The line with LAMMPS's variables filled in.
  std::string expand(const std::string& line) {
    const std::unique_ptr<char, void (*)(void*)> text{lammps_expand(handle_, line.c_str()),
                                                      lammps_free};
    rethrow();
    return text.get();
  }

  /// What the command `info` says of a topic.
  std::string info(const std::string& topic) {
    const ScratchFile file{comm_, ""};
    command("info " + topic + " out overwrite " + file.path());
    std::string text;
    on_root(comm_, [&] { text = read_text(file.path()); });
    comm_.broadcast(text);
    return text;
  }

  [[nodiscard]] int setting(const char* name) const {
    return lammps_extract_setting(handle_, name);
  }

  template <class T>
  [[nodiscard]] T* global(const char* name) const {
    require(lammps_extract_global_datatype(handle_, name) >= 0, "this LAMMPS does not give ", name,
            ": take the version of 22 Jul 2025 or a later one");
    return static_cast<T*>(lammps_extract_global(handle_, name));
  }

  /// Null if the atoms have no such property. It lasts until LAMMPS moves atoms between ranks.
  template <class T>
  [[nodiscard]] const T* per_atom(const char* name) const {
    return static_cast<const T*>(lammps_extract_atom(handle_, name));
  }

  [[nodiscard]] Box box() const {
    const auto length = [&](int axis) {
      return global<double>("boxhi")[axis] - global<double>("boxlo")[axis];
    };
    const bool tilted = setting("triclinic") != 0;
    const auto tilt = [&](const char* name) { return tilted ? *global<double>(name) : 0; };
    const int* periodic = global<int>("periodicity");
    return {{{Vec3d{length(0), 0, 0}, Vec3d{tilt("xy"), length(1), 0},
              Vec3d{tilt("xz"), tilt("yz"), length(2)}}},
            {periodic[0] != 0, periodic[1] != 0, periodic[2] != 0}};
  }

 private:
  void rethrow() {
    if (lammps_has_error(handle_) == 0) {
      return;
    }
    std::string text(4096, '\0');
    constexpr int on_all_ranks = 1;
    failed_alone_ = lammps_get_last_error_message(handle_, text.data(), 4095) != on_all_ranks &&
                    comm_.size() > 1;
    text.erase(text.find_last_not_of(std::string{'\0', '\n'}) + 1);
    if (failed_alone_) {
      lammps_flush_buffers(handle_);
      throw std::runtime_error(text);
    }
    throw Error(text);
  }

  Communicator comm_;
  void* handle_ = nullptr;
  bool failed_alone_ = false;
};

}  // namespace cellfmm::lammps
