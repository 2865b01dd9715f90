# Cross-compiles for 64-bit Arm with Debian's GCC, and runs the tests under qemu. CELLFMM_ARM_ROOT
# is a folder in which Debian's arm64 packages of MPICH and xsimd are unpacked.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L "${CELLFMM_ARM_ROOT}")
list(APPEND CMAKE_PREFIX_PATH "${CELLFMM_ARM_ROOT}/usr")

# The compiler wrapper on PATH would name this machine's MPI.
set(MPI_SKIP_COMPILER_WRAPPER ON)
set(MPI_CXX_HEADER_DIR "${CELLFMM_ARM_ROOT}/usr/include/aarch64-linux-gnu/mpich" CACHE PATH "")
set(MPI_CXX_LIB_NAMES mpich CACHE STRING "")
set(MPI_mpich_LIBRARY "${CELLFMM_ARM_ROOT}/usr/lib/aarch64-linux-gnu/libmpich.so" CACHE FILEPATH "")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--allow-shlib-undefined")
# qemu finds the libraries in its root.
set(CMAKE_SKIP_RPATH ON)
