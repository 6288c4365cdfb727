# Someone else's project, which finds an installed Heed.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C)

find_package(Heed ${WANTED} REQUIRED)
find_package(Threads REQUIRED)
add_executable(translate ../translate.c)
target_link_libraries(translate PRIVATE Heed::heed Threads::Threads)
