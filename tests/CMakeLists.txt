# Each unit/NAME.c is a cmocka program, linked with every layer and with support/.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(tw_test_support STATIC ${support} ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(tw_test_support PUBLIC tw_runtime PkgConfig::CMOCKA)
target_compile_definitions(tw_test_support PUBLIC TW_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                  TW_BINARY_DIR="${PROJECT_BINARY_DIR}")

file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(unit ${units})
  get_filename_component(name ${unit} NAME_WE)
  add_executable(test-${name} ${unit})
  target_link_libraries(test-${name} PRIVATE tw_test_support)
  add_test(NAME ${name} COMMAND test-${name})
endforeach()

add_test(NAME example COMMAND example-contract)

get_property(all DIRECTORY PROPERTY TESTS)
set_tests_properties(${all} PROPERTIES ENVIRONMENT TILEWRIGHT_CACHE=${PROJECT_BINARY_DIR}/test-cache)
if(TW_SANITIZE) # the generated kernels too; the checks left out make them compile for minutes
  set_property(TEST differential APPEND PROPERTY ENVIRONMENT
               "TILEWRIGHT_CC=${CMAKE_C_COMPILER} -fsanitize=address,undefined -fno-sanitize=pointer-overflow,null -fno-sanitize-address-use-after-scope -fno-sanitize-recover=all")
endif()
