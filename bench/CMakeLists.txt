tw_program(tilewright-demo demo.c)

# What bench/run loads: the public API, the roofline, and a timing loop in C.
add_library(tw_bench MODULE bridge.c)
target_link_libraries(tw_bench PRIVATE tw_runtime)
target_link_options(tw_bench PRIVATE
                    "LINKER:--whole-archive,$<TARGET_FILE:tw_runtime>,--no-whole-archive")
