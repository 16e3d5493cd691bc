# `cmake --install`: the libraries, their headers, the CMake package, the pkg-config files and
# the command.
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

# The files find their prefix from where they lie, so `cmake --install --prefix` and moving work.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_headers ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkgconfig name description)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkgconfig(tilemul "${PROJECT_DESCRIPTION}")

install(TARGETS ${tilemul_back_ends} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(TILEMUL_BUILD_BLAS)
  install(TARGETS tilemul_blas EXPORT tilemul-targets)
  install_pkgconfig(tilemul_blas "sgemm and dgemm on tilemul's kernels")
endif()
if(TILEMUL_BUILD_CLI)
  install(TARGETS tilemul_cli)
endif()
