cmake_minimum_required(VERSION 3.20)
project(tilewright VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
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

option(TW_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(TW_PYTHON "Build the Python package, if Python and NumPy are found" ON)
if(TW_SANITIZE)
  # Reports need only line numbers.
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(CMOCKA QUIET cmocka)
option(TW_TESTS "Build the tests, which need cmocka" ${CMOCKA_FOUND})

file(CONFIGURE OUTPUT empty.c CONTENT "")

# Each layer is one library, which may use only those named after it.
function(tw_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/runtime/worker/[^/]*$")
  add_library(tw_${name} STATIC ${sources} ${PROJECT_BINARY_DIR}/empty.c)
  target_link_libraries(tw_${name} PUBLIC ${ARGN})
endfunction()

tw_layer(base m)
tw_layer(expr tw_base PkgConfig::YAML)
tw_layer(codegen tw_expr PkgConfig::XXHASH ${CMAKE_DL_LIBS})
tw_layer(tuner tw_codegen)
tw_layer(runtime tw_tuner OpenMP::OpenMP_C Threads::Threads)

include(cmake/embed.cmake)
tw_embed_preludes(tw_codegen)

# A program made of the C files that match the patterns, linked with every layer.
function(tw_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  if(NOT sources)
    return()
  endif()
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE tw_runtime)
endfunction()

tw_program(tilewright-worker runtime/worker/*.c)
tw_program(tilewright cli/*.c)

# Hidden visibility leaves only what tilewright.h marks TW_API exported.
add_library(tw_shared SHARED ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(tw_shared PRIVATE tw_runtime)
target_link_options(tw_shared PRIVATE
                    "LINKER:--whole-archive,$<TARGET_FILE:tw_runtime>,--no-whole-archive")
set_target_properties(tw_shared PROPERTIES OUTPUT_NAME tilewright VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR})

install(TARGETS tilewright tilewright-worker tw_shared)
install(FILES include/tilewright.h TYPE INCLUDE)

add_subdirectory(python)
add_subdirectory(bench)
add_subdirectory(examples)

if(TW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
