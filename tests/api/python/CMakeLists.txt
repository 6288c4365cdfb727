if(NOT HEED_PYTHON)
  return()
endif()

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli
                HEED=$<TARGET_FILE:heed> HEED_SANITIZE=${HEED_SANITIZE}
                LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/standin
                HEED_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
# Python is not built with the sanitizer, so its runtime must be loaded first. Python frees little
# as it ends, which is no leak.
if(HEED_SANITIZE MATCHES address)
  list(APPEND environment "LD_PRELOAD=libasan.so.8 libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0)
elseif(HEED_SANITIZE MATCHES thread)
  list(APPEND environment "LD_PRELOAD=libtsan.so.2 libstdc++.so.6")
endif()

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  get_filename_component(module ${script} NAME_WE)
  string(REPLACE "test_" "Python." name ${module})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m unittest discover -v -p ${module}.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
                                          SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
endforeach()
