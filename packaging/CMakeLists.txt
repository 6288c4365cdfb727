# What `cmake --install` puts beside the program and the library, and the .deb that holds them all.
set(root ${PROJECT_SOURCE_DIR})
set(data ${CMAKE_INSTALL_DATADIR})
set(docs ${data}/doc/heed)
set(completion ${root}/cli/completion)

install(DIRECTORY ${root}/models ${root}/editors ${root}/examples DESTINATION ${data}/heed
        COMPONENT share PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${root}/docs DESTINATION ${docs} COMPONENT share)
install(FILES ${root}/README.md ${root}/LICENSE DESTINATION ${docs} COMPONENT share)
install(FILES ${completion}/heed.bash DESTINATION ${data}/bash-completion/completions RENAME heed
        COMPONENT share)
install(FILES ${completion}/heed.zsh DESTINATION ${data}/zsh/site-functions RENAME _heed
        COMPONENT share)
install(FILES ${completion}/heed.fish DESTINATION ${data}/fish/vendor_completions.d COMPONENT share)

# These libraries are headers, so their code is in the program, and their notices go with it.
foreach(package libcli11-dev nlohmann-json3-dev libdtl-dev libtomlplusplus-dev libfmt-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${docs}/notices RENAME ${package} COMPONENT program OPTIONAL)
endforeach()

# Under /usr, Debian looks for these two in places of its own.
install(FILES ${completion}/heed.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _heed
        COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${root}/LICENSE DESTINATION ${docs} RENAME copyright
        COMPONENT debian EXCLUDE_FROM_ALL)

execute_process(COMMAND git config user.email WORKING_DIRECTORY ${root} OUTPUT_VARIABLE email
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(CPACK_PACKAGE_CONTACT Heed)
if(email)
  string(APPEND CPACK_PACKAGE_CONTACT " <${email}>")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME heed)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for attention models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Heed takes a model's equations for one example, adds the batch, the masks, the
gradient and the decoder, and compiles them to native code for the CPU. This
package has the heed command, the shipped models and the C library.")
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} Heed ALL / ${PROJECT_BINARY_DIR} Heed debian /)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS binutils)  # `heed export` runs the linker.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, bash-completion")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/shlibdeps.cmake)
include(CPack)
