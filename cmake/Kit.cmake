# The target `kit` makes a tarball with which cmake/FluentBit.cmake needs no Rust: this folder, the
# glue and the headers, with what cargo builds in place of its sources.

flb_output_split_cargo_library(flb-pubsub PACKAGE flb-pubsub TYPE STATIC EXCLUDE_FROM_ALL)

set(name "${PROJECT_NAME}-kit-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(kit "${PROJECT_BINARY_DIR}/kit/${name}")
set(built "$<TARGET_FILE:FlbOutputSplit::shared>" "$<TARGET_FILE:FlbOutputSplit::static>"
  "$<TARGET_FILE:flb-pubsub>" "$<TARGET_FILE:FlbOutputSplit::dead-letters>")

set(copy "")
foreach(folder cmake fluent-bit include pubsub/include)
  list(APPEND copy COMMAND "${CMAKE_COMMAND}" -E copy_directory ${folder} "${kit}/${folder}")
endforeach()
add_custom_target(kit
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${kit}"
  ${copy}
  COMMAND "${CMAKE_COMMAND}" -E copy LICENSE "${FLB_OUTPUT_SPLIT_NOTICES}" "${kit}"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${kit}/built/${CMAKE_SYSTEM_PROCESSOR}"
  COMMAND "${CMAKE_COMMAND}" -E copy ${built} "${kit}/built/${CMAKE_SYSTEM_PROCESSOR}"
  COMMAND "${CMAKE_STRIP}"
          "${kit}/built/${CMAKE_SYSTEM_PROCESSOR}/$<TARGET_FILE_NAME:FlbOutputSplit::shared>"
  COMMAND "${CMAKE_COMMAND}" -E chdir "${PROJECT_BINARY_DIR}/kit"
          "${CMAKE_COMMAND}" -E tar czf "../${name}.tar.gz" "${name}"
  DEPENDS "${FLB_OUTPUT_SPLIT_NOTICES}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Making ${name}.tar.gz"
  VERBATIM)
add_dependencies(kit FlbOutputSplit::shared FlbOutputSplit::static flb-pubsub
  FlbOutputSplit::dead-letters)
