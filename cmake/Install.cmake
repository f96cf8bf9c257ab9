# What `cmake --install` puts down. No installed file names the prefix, so the tree may be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_target_property(shared FlbOutputSplit::shared IMPORTED_LOCATION)
get_target_property(soname FlbOutputSplit::shared IMPORTED_SONAME)
get_target_property(static FlbOutputSplit::static IMPORTED_LOCATION)
get_target_property(static_needs FlbOutputSplit::static INTERFACE_LINK_LIBRARIES)
set(staged "${PROJECT_BINARY_DIR}/install")
file(MAKE_DIRECTORY "${staged}")

install(FILES include/flb_output_split.h TYPE INCLUDE)
install(PROGRAMS "$<TARGET_FILE:FlbOutputSplit::dead-letters>" TYPE BIN)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/${PROJECT_NAME}" RENAME copyright)

file(CREATE_LINK ${soname} "${staged}/libflb_output_split.so" SYMBOLIC)
install(FILES "${shared}" "${static}" "${staged}/libflb_output_split.so" TYPE LIB)

# CMake strips only what it built itself.
install(CODE "
  if(CMAKE_INSTALL_DO_STRIP)
    get_filename_component(library \"${CMAKE_INSTALL_LIBDIR}/${soname}\"
      ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND \"${CMAKE_STRIP}\" \"\$ENV{DESTDIR}\${library}\"
      COMMAND_ERROR_IS_FATAL ANY)
  endif()")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN static_needs " -l" static_flags)
configure_file(cmake/flb_output_split.pc.in "${staged}/flb_output_split.pc" @ONLY)
install(FILES "${staged}/flb_output_split.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/FlbOutputSplit")
configure_package_config_file(cmake/FlbOutputSplitConfig.cmake.in
  "${staged}/FlbOutputSplitConfig.cmake"
  INSTALL_DESTINATION "${package_dir}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file("${staged}/FlbOutputSplitConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
install(FILES "${staged}/FlbOutputSplitConfig.cmake" "${staged}/FlbOutputSplitConfigVersion.cmake"
  DESTINATION "${package_dir}")
