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
  # Looking for a network takes a second at each start. NetCDF loads an older libxml2 than hwloc's.
  export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm HWLOC_LIBXML=0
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
  if grep -qw avx512vl /proc/cpuinfo; then
    row_options+=(-UCMAKE_CROSSCOMPILING_EMULATOR)
  elif have apt-get; then
    need_packages bochs bochs-term bochsbios vgabios genisoimage
    unpack_debian "$tools/linux" amd64 linux-image-cloud-amd64 busybox-static isolinux syslinux-common
    row_options+=("-DCMAKE_CROSSCOMPILING_EMULATOR=$root/cmake/matrix/bochs.sh;$tools/linux"
      -DCELLFMM_TEST_TIMEOUT=3000)
    row_passed="passed under Bochs"
  else
    row_not_run="this processor has no AVX-512, and the emulator needs Debian's packages"
  fi
}

part_sanitizers() {
  local flags="-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all"
  need_packages libclang-rt-19-dev llvm-19 libc6-dbg
  # Clang cannot vectorise an instrumented loop, and would warn of each `omp simd`.
  row_options+=(-DCELLFMM_TEST_TIMEOUT=3000 "-DCMAKE_C_FLAGS_RELEASE=$flags"
    "-DCMAKE_CXX_FLAGS_RELEASE=$flags -D_GLIBCXX_ASSERTIONS -Wno-pass-failed")
  # The programs would take minutes to optimise, and run for seconds.
  row_options+=(-DCELLFMM_PROGRAM_FLAGS=-O0)
  export UBSAN_OPTIONS=print_stacktrace=1
  export LSAN_OPTIONS="suppressions='$root/cmake/matrix/leaks.supp':print_suppressions=0"
  # Open MPI would patch the functions that ASan has replaced, and crash.
  export OMPI_MCA_memory=^patcher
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
  row_passed="passed under qemu"
}

# run_row NAME PART...: builds, tests, and leaves a line for the summary in the file `result`.
run_row() {
  local part row_options=(-DCELLFMM_WERROR=ON) row_targets=() row_not_run='' row_passed=passed
  build_dir=$matrix_dir/$1
  for part in "${@:2}"; do "part_$part"; done
  configure "${row_options[@]}"
  compile "${row_targets[@]}"
  if [[ $row_not_run ]]; then
    echo "compiled, NOT RUN: $row_not_run" >"$build_dir/result"
  else
    run_tests "${ctest_options[@]}"
    echo "$row_passed${ctest_options[*]:+ with ${ctest_options[*]}}" >"$build_dir/result"
  fi
}

matrix() {
  local matrix_dir tools row parts status start failed=0
  local only=() rows=() ctest_options=() summary=()
  case ${1:-} in
    list) echo "$matrix_table" && return ;;
    --kernels) only=(kernels) && shift ;;
  esac
  while [[ $# -gt 0 && $1 != -* ]]; do rows+=("$1") && shift; done
  ctest_options=("$@")
  ((${#rows[@]})) || mapfile -t rows < <(cut -d ' ' -f 1 <<<"$matrix_table")
  for row in "${rows[@]}"; do
    cut -d ' ' -f 1 <<<"$matrix_table" | grep -qxF -- "$row" ||
      die "there is no row '$row'; see ./dev matrix list"
  done
  matrix_dir=$(mkdir -p "$build_dir/matrix" && cd "$build_dir/matrix" && pwd)
  tools=$matrix_dir/tools
  mkdir -p "$tools"
  for row in "${rows[@]}"; do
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
