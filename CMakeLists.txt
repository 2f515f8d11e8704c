cmake_minimum_required(VERSION 3.20)
project(tilewright VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  # No NDEBUG: assertions guard the generator, and none is in a kernel.
  add_compile_options(-O2 -g)
endif()
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Each layer is one library, which may use only those named after it.
function(tw_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.c)
  add_library(tw_${name} STATIC ${sources})
  target_link_libraries(tw_${name} PUBLIC ${ARGN})
endfunction()

tw_layer(base m)
tw_layer(expr tw_base PkgConfig::YAML)
tw_layer(codegen tw_expr PkgConfig::XXHASH ${CMAKE_DL_LIBS})
tw_layer(tuner tw_codegen)
tw_layer(runtime tw_tuner OpenMP::OpenMP_C)

include(cmake/embed.cmake)
tw_embed_preludes(tw_codegen)
