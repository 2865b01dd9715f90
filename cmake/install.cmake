include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/cellfmm")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/cellfmm-config-version.cmake"
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(TARGETS cellfmm EXPORT cellfmm-targets)
install(EXPORT cellfmm-targets NAMESPACE cellfmm:: DESTINATION "${package_dir}" COMPONENT library)
install(DIRECTORY include/cellfmm TYPE INCLUDE COMPONENT library)
install(FILES LICENSE TYPE DOC COMPONENT library)
install(
  FILES cmake/cellfmm-config.cmake cmake/dependencies.cmake
        "${PROJECT_BINARY_DIR}/cellfmm-config-version.cmake"
  DESTINATION "${package_dir}" COMPONENT library)

# `cpack` packs the library, which is the same on every machine.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "cellfmm-${PROJECT_VERSION}")
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};cellfmm;library;/")
  include(CPack)
endif()
