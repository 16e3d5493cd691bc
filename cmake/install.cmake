# `cmake --install`: the libraries, their headers, the CMake package and the command.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilemul)
install(TARGETS tilemul tilemul_static EXPORT tilemul-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tilemul TYPE INCLUDE)
install(EXPORT tilemul-targets NAMESPACE tilemul:: DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tilemul-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/tilemul-config.cmake
              ${PROJECT_BINARY_DIR}/tilemul-config-version.cmake
        DESTINATION ${package_dir})
if(TILEMUL_BUILD_CLI)
  install(TARGETS tilemul_cli)
endif()
