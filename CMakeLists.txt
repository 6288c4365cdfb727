cmake_minimum_required(VERSION 3.25)
project(Heed VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects go into the program, the C library and the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The arithmetic is in generated code, so -O1 costs no speed that users see, and builds faster.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)

set(HEED_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
if(HEED_SANITIZE)
  add_compile_options(-fsanitize=${HEED_SANITIZE} -fno-sanitize-recover=all -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${HEED_SANITIZE})
endif()

find_package(fmt REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(Threads REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)

include(GNUInstallDirs)
include_directories(${PROJECT_SOURCE_DIR})

# heed_library(NAME [DEPENDENCY...]) builds the sources of the current folder.
function(heed_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

function(heed_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# heed_embed(TARGET SOURCE PATTERN LINE) adds SOURCE to the target, made from SOURCE.in. There,
# @entries@ becomes a LINE for each file that matches, with its @name@ and its text as a @literal@.
function(heed_embed target source pattern line)
  file(GLOB paths CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(entries "")
  foreach(path ${paths})
    get_filename_component(name ${path} NAME)
    file(READ ${path} text)
    set(literal "R\"heed(${text})heed\"")
    string(CONFIGURE "${line}" entry @ONLY)
    string(APPEND entries "${entry}\n")
  endforeach()
  configure_file(${source}.in ${source} @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source})
endfunction()

foreach(folder ir frontend passes backend runtime driver toolkit cli api packaging)
  add_subdirectory(${folder})
endforeach()

option(HEED_TESTS "Build the tests and benchmarks" ON)
if(HEED_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
