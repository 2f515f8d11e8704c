# Each unit/NAME.c is a cmocka program, linked with every layer and with support/. Those named gpu_*
# run on the emulator, and those named nvrtc_* get the real NVRTC.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

option(TW_TEST_ON_GPU "Run the gpu_* tests on this machine's GPU instead of the emulator" OFF)
find_path(TW_NVRTC_FOLDER NAMES libnvrtc.so.13 libnvrtc.so.12 DOC "Where the tests find NVRTC"
          HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /usr
          PATH_SUFFIXES lib64 lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
string(JOIN : nvrtc_path ${TW_NVRTC_FOLDER} $ENV{LD_LIBRARY_PATH})

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/emulator/CMakeLists.txt)
  add_subdirectory(emulator)
  get_property(emulator DIRECTORY emulator PROPERTY BUILDSYSTEM_TARGETS)
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(tw_test_support STATIC ${support} ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(tw_test_support PUBLIC tw_runtime PkgConfig::CMOCKA)
target_compile_definitions(tw_test_support PUBLIC TW_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                  TW_BINARY_DIR="${PROJECT_BINARY_DIR}")

# A test with fixed cases need not run twice, so a quick run takes it in the sanitized build alone.
# These run in the plain one instead: they are slow under sanitizers, and reach little else there.
set(unsanitized "^(nvrtc_.*|drawn_coverage|(gpu_)?functions|gpu_efficiency|gpu_hard_sizes)$")

function(tw_test name source)
  add_executable(test-${name} ${source})
  target_link_libraries(test-${name} PRIVATE tw_test_support)
  add_test(NAME ${name} COMMAND test-${name})
  file(STRINGS ${source} runs_twice REGEX "test_batch_main|#ifndef __SANITIZE_ADDRESS__")
  if(runs_twice OR name MATCHES "${unsanitized}")
    set_property(TEST ${name} APPEND PROPERTY LABELS plain)
  endif()
  if(NOT name MATCHES "${unsanitized}")
    set_property(TEST ${name} APPEND PROPERTY LABELS sanitized)
  endif()
  if(name MATCHES "^gpu_" AND NOT TW_TEST_ON_GPU)
    if(emulator)
      add_dependencies(test-${name} ${emulator})
    endif()
    set_property(TEST ${name} PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator)
  elseif(name MATCHES "^(gpu|nvrtc)_" AND TW_NVRTC_FOLDER)
    set_property(TEST ${name} PROPERTY ENVIRONMENT
                 LD_LIBRARY_PATH=${nvrtc_path})
  endif()
endfunction()

file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(unit ${units})
  get_filename_component(name ${unit} NAME_WE)
  tw_test(${name} ${unit})
endforeach()

foreach(name control functions hard_results hard_sizes irregular joint_sums recurrences
             time_loops)
  tw_test(gpu_${name} unit/${name}.c)
  target_compile_definitions(test-gpu_${name} PRIVATE TEST_ON_GPU)
endforeach()

add_test(NAME example COMMAND example-contract)
set_property(TEST example PROPERTY LABELS plain sanitized)

# These take timings.
set_tests_properties(roofline tuning PROPERTIES RUN_SERIAL ON)

# These keep one core for long, so they start first.
set_tests_properties(gpu_fused gpu_hard_sizes gpu_tuning hard_results hard_sizes nvrtc_builtins
                     nvrtc_first schedule PROPERTIES COST 1000)

get_property(all DIRECTORY PROPERTY TESTS)
set_property(TEST ${all} APPEND PROPERTY ENVIRONMENT
             TILEWRIGHT_CACHE=${PROJECT_BINARY_DIR}/test-cache)
if(TW_SANITIZE) # the generated kernels too; the checks left out make them compile for minutes
  set_property(TEST differential APPEND PROPERTY ENVIRONMENT
               "TILEWRIGHT_CC=${CMAKE_C_COMPILER} -fsanitize=address,undefined -fno-sanitize=pointer-overflow,null -fno-sanitize-address-use-after-scope -fno-sanitize-recover=all")
endif()
