include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The half of the API that needs no compiler, and so is in exported libraries too.
add_library(heed_c_translate OBJECT boundary.cpp translate.cpp)
target_link_libraries(heed_c_translate PUBLIC heed_generate heed_flags)
target_compile_definitions(heed_c_translate PRIVATE HEED_VERSION="${PROJECT_VERSION}")

add_library(heed_c SHARED load.cpp function.cpp)
add_library(Heed::heed ALIAS heed_c)
target_link_libraries(heed_c PRIVATE heed_c_translate heed_decode)
target_link_options(heed_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
target_include_directories(heed_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
set_target_properties(heed_c PROPERTIES OUTPUT_NAME heed EXPORT_NAME heed PUBLIC_HEADER heed.h
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Both descriptions of the package find its files relative to themselves, so a prefix can be moved.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(heed.pc.in heed.pc @ONLY)
write_basic_package_version_file(HeedConfigVersion.cmake COMPATIBILITY SameMajorVersion)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Heed)
install(TARGETS heed_c EXPORT Heed LIBRARY COMPONENT library PUBLIC_HEADER COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Heed FILE HeedConfig.cmake NAMESPACE Heed:: DESTINATION ${package} COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/HeedConfigVersion.cmake DESTINATION ${package}
        COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heed.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
