# shellcheck shell=bash disable=SC2154
# ./dev matrix. This is a part of ./dev, and uses its functions and variables.
#
# A row is a list of the parts below. Each part installs what it needs, and adds to `row_options`,
# which go to CMake. What no part names is the system's own.

matrix_table="\
gcc             native
clang           clang19 openmpi_catch3 xsimd14 sse2
sanitize        clang19 openmpi_catch3 xsimd14 avx2 sanitizers
neon            kernels neon
neon-xsimd14    kernels neon xsimd14
avx512          kernels avx512
avx512-xsimd14  kernels avx512 xsimd14"

part_native() { :; }

part_kernels() {
  row_options+=(-DCELLFMM_KERNEL_TESTS_ONLY=ON -DCELLFMM_BUILD_PROGRAMS=OFF -DCELLFMM_INSTALL=OFF)
  row_targets=(test_kernels)
}

# Compilers and their flags are set in the environment, so that the package's tests get them too.
use_conda_prefix() {
  need_conda "$@"
  export CXXFLAGS="${CXXFLAGS:-} -isystem $1/include"
  export LDFLAGS="${LDFLAGS:-} -L$1/lib -Wl,-rpath,$1/lib"
}

part_clang19() {
  have clang++-19 || need_packages clang-19
  have clang++-19 || die "clang++-19 is needed"
  export CC=clang-19 CXX=clang++-19
  # Debian's libomp-19-dev would remove the older one that clang-tidy needs.
  use_conda_prefix "$tools/openmp" llvm-openmp=19
}

# They share a prefix since both need its libstdc++, which is newer than the system's.
part_openmpi_catch3() {
  local prefix=$tools/openmpi_catch3
  use_conda_prefix "$prefix" openmpi=5 catch2=3
  export MPI_HOME=$prefix OMPI_CC=${CC:-cc} OMPI_CXX=${CXX:-c++} OMPI_FC=${FC:-gfortran}
  row_options+=("-DCatch2_ROOT=$prefix")
}

part_xsimd14() {
  need_conda "$tools/xsimd14" xsimd=14
  row_options+=("-Dxsimd_ROOT=$tools/xsimd14")
}

x86_level() {
  [[ $(uname -m) == x86_64 ]] || die "this row needs an x86-64 machine"
  row_options+=("-DCELLFMM_ARCH=$1")
}

part_sse2() { x86_level x86-64; }

part_avx2() {
  x86_level x86-64-v3
  grep -qw avx2 /proc/cpuinfo || die "this row needs a processor with AVX2"
}

part_avx512() {
  x86_level x86-64-v4
  grep -qw avx512vl /proc/cpuinfo || row_not_run="this processor has no AVX-512"
}

part_sanitizers() {
  local flags="-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all"
  need_packages libclang-rt-19-dev
  row_options+=(-DCELLFMM_TEST_TIMEOUT=3000 "-DCMAKE_C_FLAGS_RELEASE=$flags"
    "-DCMAKE_CXX_FLAGS_RELEASE=$flags -D_GLIBCXX_ASSERTIONS")
  export ASAN_OPTIONS=allow_addr2line=1 UBSAN_OPTIONS=print_stacktrace=1
}

# unpack_debian FOLDER ARCHITECTURE PACKAGE...: unpacks packages without installing them, with all
# that the first one needs. The system's own package lists and architectures stay as they are.
unpack_debian() (
  [[ ! -d $1 ]] || return 0
  have apt-get || die "apt is needed, to fetch Debian's packages for $2: ${*:3}"
  echo "dev: unpacking for $2: ${*:3}"
  local work=$1.partial archive
  local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  rm -rf "$work"
  mkdir -p "$work"/{lists,archives}/partial
  cd "$work/archives" || return
  "${apt[@]}" update || true
  "${apt[@]}" install -y --download-only --no-install-recommends "$3"
  "${apt[@]}" download "${@:4}"
  for archive in *.deb; do dpkg-deb -x "$archive" "$work/root"; done
  mv "$work/root" "$1"
  rm -rf "$work"
)

part_neon() {
  need_packages g++-aarch64-linux-gnu qemu-user
  unpack_debian "$tools/arm64" arm64 libmpich12 libmpich-dev libgomp1 libxsimd-dev
  row_options+=(--toolchain "$root/cmake/matrix/aarch64.cmake" "-DCELLFMM_ARM_ROOT=$tools/arm64"
    -DCELLFMM_ARCH=armv8-a -DCELLFMM_TEST_TIMEOUT=3000)
}

# run_row NAME PART...: builds and tests. Its last line of output is for the summary.
run_row() {
  local part row_options=(-DCELLFMM_WERROR=ON) row_targets=() row_not_run=
  build_dir=$matrix_dir/$1
  for part in "${@:2}"; do "part_$part"; done
  configure "${row_options[@]}"
  compile "${row_targets[@]}"
  if [[ $row_not_run ]]; then
    echo "compiled, NOT RUN: $row_not_run" >"$build_dir/result"
  else
    run_tests
    echo passed >"$build_dir/result"
  fi
}

matrix() {
  local matrix_dir tools row parts status start only=() summary=() failed=0
  case ${1:-} in
    list) echo "$matrix_table" && return ;;
    --kernels) only=(kernels) && shift ;;
  esac
  # shellcheck disable=SC2046
  (($#)) || set -- $(cut -d ' ' -f 1 <<<"$matrix_table")
  for row; do
    cut -d ' ' -f 1 <<<"$matrix_table" | grep -qxF -- "$row" ||
      die "there is no row '$row'; see ./dev matrix list"
  done
  matrix_dir=$(mkdir -p "$build_dir/matrix" && cd "$build_dir/matrix" && pwd)
  tools=$matrix_dir/tools
  mkdir -p "$tools"
  for row; do
    read -ra parts < <(sed -n "s/^$row  *//p" <<<"$matrix_table")
    if ((${#only[@]})) && [[ ${parts[0]} != kernels ]]; then
      row+=-kernels
      parts=(kernels "${parts[@]}")
    fi
    echo "dev: matrix $row: ${parts[*]}"
    start=$SECONDS
    # In a condition, a subshell would go on after an error.
    set +e
    (
      set -e
      run_row "$row" "${parts[@]}"
    )
    status=$?
    set -e
    if ((status == 0)); then
      summary+=("$row" $((SECONDS - start)) "$(<"$matrix_dir/$row/result")")
    else
      summary+=("$row" $((SECONDS - start)) FAILED)
      failed=1
    fi
  done
  printf '%-18s %5d s  %s\n' "${summary[@]}"
  return $failed
}
