# CPack reads this as it runs. It has no setting for the flags of dpkg-shlibdeps, but takes the
# command from this variable.
set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -L${CMAKE_CURRENT_LIST_DIR}/shlibs.local)
