# The package is assembled in BUILD/python, so PYTHONPATH=BUILD/python works without installing.
if(NOT TW_PYTHON)
  return()
endif()
if(SKBUILD)
  set(necessity REQUIRED)
endif()
find_package(Python 3.9 ${necessity} COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(STATUS "Python, its headers or NumPy is missing: not building the Python package")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)
file(GLOB sources CONFIGURE_DEPENDS core/*.c)
Python_add_library(tw_python MODULE WITH_SOABI ${sources})
target_link_libraries(tw_python PRIVATE tw_runtime Python::NumPy)
# The module's copy of the library must not mix with a libtilewright in the same process.
target_link_options(tw_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tw_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tilewright/*.py*)
foreach(module ${modules})
  configure_file(${module} ${module} COPYONLY)
endforeach()

# The library looks for the tuning worker beside itself.
add_custom_target(tw_python_worker
                  ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:tilewright-worker> ${package})
add_dependencies(tw_python tw_python_worker)
install(TARGETS tw_python tilewright-worker DESTINATION tilewright COMPONENT python EXCLUDE_FROM_ALL)
