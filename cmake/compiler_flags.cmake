# The flags of every target in the project. None of them reaches a program that links tilemul.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most files take less time to compile than their headers do.
option(CMAKE_UNITY_BUILD "Compile several files at once" ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# Hidden visibility does not cover the standard library's templates; a version script does.
function(tilemul_export_only library script)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  target_link_options(${library} PRIVATE LINKER:--version-script=${script})
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${script})
endfunction()

# nvcc has options of its own.
function(add_host_options)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${ARGN}>")
endfunction()

# The numerics contract names every rounding, so the compiler may neither fuse nor reorder.
add_host_options(-fno-fast-math -ffp-contract=off)
# Wide vectors are only ever passed between functions of one file, so their ABI does not matter.
add_host_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-psabi)
if(TILEMUL_WERROR)
  add_host_options(-Werror)
endif()
if(TILEMUL_SANITIZE)
  add_compile_options(-fsanitize=${TILEMUL_SANITIZE} -fno-sanitize-recover=all)
  # An absent tensor is a null pointer, which is offset along with the others and never read.
  add_compile_options(-fno-sanitize=pointer-overflow)
  add_link_options(-fsanitize=${TILEMUL_SANITIZE})
endif()
