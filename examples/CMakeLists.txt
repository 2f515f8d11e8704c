# Each NAME.c becomes example-NAME, linked as a user would link it.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(example ${examples})
  get_filename_component(name ${example} NAME_WE)
  add_executable(example-${name} ${example})
  target_link_libraries(example-${name} PRIVATE tw_shared m)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS ccsd/*.c)
add_executable(example-ccsd ${sources} common/lines.c)
target_include_directories(example-ccsd PRIVATE .)
target_compile_definitions(example-ccsd PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(example-ccsd PRIVATE tw_shared m)

add_executable(example-wilson wilson/main.c)
target_compile_definitions(example-wilson PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(example-wilson PRIVATE tw_shared m)

file(GLOB sources CONFIGURE_DEPENDS common/*.c flow/*.c)
add_library(example_plumbing STATIC ${sources} ccsd/fail.c ccsd/workspace.c)
target_include_directories(example_plumbing PUBLIC .)
target_compile_definitions(example_plumbing PUBLIC SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(example_plumbing PUBLIC tw_shared m)

foreach(name euler riemann nbody kirchhoff linkage peptides)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_executable(example-${name} ${sources})
  target_link_libraries(example-${name} PRIVATE example_plumbing)
endforeach()
