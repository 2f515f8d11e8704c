# Each NAME.c becomes example-NAME, linked as a user would link it.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(example ${examples})
  get_filename_component(name ${example} NAME_WE)
  add_executable(example-${name} ${example})
  target_link_libraries(example-${name} PRIVATE tw_shared m)
endforeach()
