heed_test(api_c_test Heed::heed heed_decode)

# test_installed.py builds this as a user would. Here the compiler and the linter see it too.
add_library(c_client OBJECT translate.c)
target_link_libraries(c_client PRIVATE Heed::heed)

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME C.installed COMMAND Python3::Interpreter -B -m unittest -v test_installed
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli HEED=$<TARGET_FILE:heed>
                HEED_BUILD=${PROJECT_BINARY_DIR} HEED_SANITIZE=${HEED_SANITIZE}
                HEED_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache CC=${CMAKE_C_COMPILER})
set_tests_properties(C.installed PROPERTIES ENVIRONMENT "${environment}")
