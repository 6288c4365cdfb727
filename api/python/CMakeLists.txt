option(HEED_PYTHON "Build the Python package, for a Python_EXECUTABLE that has nanobind" OFF)
if(NOT HEED_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module GLOBAL)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(heed_python NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN heed ${sources})
target_link_libraries(heed_python PRIVATE heed_flags heed_show)
target_compile_definitions(heed_python PRIVATE HEED_VERSION="${PROJECT_VERSION}")

# With build/python on its path, Python imports the package without an install.
set(package ${PROJECT_BINARY_DIR}/python/heed)
set_target_properties(heed_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/_heed_command.py ${package}/../_heed_command.py SYMBOLIC)
file(GLOB scripts CONFIGURE_DEPENDS heed/*.py heed/*.pyi heed/py.typed)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME)
  file(CREATE_LINK ${script} ${package}/${name} SYMBOLIC)
endforeach()

# The prefix is the package's folder.
install(TARGETS heed_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${scripts} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES _heed_command.py DESTINATION .. COMPONENT python EXCLUDE_FROM_ALL)
