# The extension module. A build tree also gets a whole package, in python/, for the tests to import.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_tilemul NB_SUPPRESS_WARNINGS NOMINSIZE
  binding/arguments.cpp
  binding/array.cpp
  binding/conversions.cpp
  binding/dlpack.cpp
  binding/module.cpp
  binding/numpy.cpp
  binding/packed.cpp
  binding/products.cpp
  binding/threads.cpp
  binding/torch.cpp
  binding/verification.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(_tilemul PRIVATE tilemul_static Python::NumPy)
# The module keeps its copy of the core to itself, whatever else the process has loaded.
target_link_options(_tilemul PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _tilemul LIBRARY DESTINATION tilemul COMPONENT python)
  foreach(back_end ${tilemul_back_ends})
    add_dependencies(_tilemul ${back_end})
    install(TARGETS ${back_end} LIBRARY DESTINATION tilemul COMPONENT python)
  endforeach()
else()
  set(package ${CMAKE_CURRENT_BINARY_DIR}/tilemul)
  set_target_properties(_tilemul PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS tilemul/*)
  file(MAKE_DIRECTORY ${package})
  foreach(back_end ${tilemul_back_ends})
    list(APPEND entries ${PROJECT_BINARY_DIR}/src/lib${back_end}.so)
  endforeach()
  foreach(entry ${entries})
    cmake_path(GET entry FILENAME name)
    file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
