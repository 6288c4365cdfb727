# These drive the real binary, as a user would. They need only Python's standard library.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  get_filename_component(module ${script} NAME_WE)
  string(REPLACE "test_" "Cli." name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
                       ENVIRONMENT "HEED=$<TARGET_FILE:heed>;HEED_SANITIZE=${HEED_SANITIZE};LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/standin;HEED_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache"
                       SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
endforeach()
