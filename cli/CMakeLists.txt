# The command.
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

add_executable(tilemul_cli
  bench.cpp
  check.cpp
  convert.cpp
  explain.cpp
  flags.cpp
  formula.cpp
  info.cpp
  main.cpp
  pack.cpp
  pictures.cpp
  run.cpp
  signals.cpp
  streamk.cpp)
target_link_libraries(tilemul_cli PRIVATE tilemul_io CLI11::CLI11 nlohmann_json::nlohmann_json)
# It links the core statically, and these paths lead it to the back ends.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tilemul_cli PROPERTIES OUTPUT_NAME tilemul
                      BUILD_RPATH $ORIGIN/src INSTALL_RPATH $ORIGIN/${to_libraries}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
