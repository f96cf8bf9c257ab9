# Adds flb-output-split to an unmodified Fluent Bit. Configure Fluent Bit with:
#
#   -DCMAKE_PROJECT_fluent-bit_INCLUDE=<this repository, or its kit>/cmake/FluentBit.cmake
#
# This file runs at Fluent Bit's project(), and does its work once Fluent Bit's targets exist.

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "flb-output-split needs CMake 3.19 or later")
endif()
cmake_policy(VERSION 3.19)

get_filename_component(FLB_OUTPUT_SPLIT_ROOT "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
if(EXISTS "${FLB_OUTPUT_SPLIT_ROOT}/Cargo.toml")
  include("${CMAKE_CURRENT_LIST_DIR}/Cargo.cmake")
else()
  include("${CMAKE_CURRENT_LIST_DIR}/Prebuilt.cmake")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/FluentBitAdopt.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FluentBitStore.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FluentBitChecks.cmake")

set(FLB_OUTPUT_SPLIT_OUTPUTS "all" CACHE STRING
  "The outputs that split their requests: all, none, or a list such as http;loki")
set(FLB_OUTPUT_SPLIT_STATIC "" CACHE STRING
  "Link flb-output-split statically: on, off, or empty for on unless FLB_SHARED_LIB is")
option(FLB_OUTPUT_SPLIT_PUBSUB "Add the gcloud_pubsub output and input" ON)

# The prefix of the functions that hear each flush's result from the engine.
set(FLB_OUTPUT_SPLIT_ENGINE_HOOKS flb_split)

if(FLB_OUTPUT_SPLIT_PUBSUB)
  include("${CMAKE_CURRENT_LIST_DIR}/FluentBitPubSub.cmake")
endif()

function(flb_output_split_check_version)
  set(tried 4.2.8 5.0.9 5.1.1)
  if(NOT FLB_VERSION_STR IN_LIST tried)
    list(JOIN tried ", " tried)
    message(WARNING "flb-output-split has been tried with Fluent Bit ${tried}, but this is "
      "${FLB_VERSION_STR}. The build fails if a hook no longer applies; even so, run the "
      "end-to-end tests with FLUENT_BIT_BINARY before you rely on it.")
  endif()
endfunction()

# Compiles `sources` into Fluent Bit's libraries.
function(flb_output_split_add_sources)
  foreach(target fluent-bit-static fluent-bit-shared)
    if(TARGET ${target})
      target_sources(${target} PRIVATE ${ARGN})
    endif()
  endforeach()
endfunction()

# Makes one of Fluent Bit's own sources call our functions: <file> <theirs>=<ours>...
function(flb_output_split_redirect file)
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/${file}" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_DEFINITIONS ${ARGN})
  list(TRANSFORM ARGN REPLACE ".*=" "")
  flb_output_split_require_hooks(fluent-bit-static "${file}" ${ARGN})
endfunction()

# Fails the build unless the objects of `target` that match `object` call each given function.
function(flb_output_split_require_hooks target object)
  string(MAKE_C_IDENTIFIER "flb-output-split-check-${target}-${object}-${ARGV2}" check)
  list(JOIN ARGN "," hooks)
  add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/flb-output-split/${check}"
    COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:${target}>"
            "-DOBJECT=${object}" "-DHOOKS=${hooks}"
            -P "${FLB_OUTPUT_SPLIT_ROOT}/cmake/FluentBitCheckHooks.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch "${PROJECT_BINARY_DIR}/flb-output-split/${check}"
    DEPENDS ${target}
    COMMENT "Checking the hooks in ${target}"
    VERBATIM)
  add_custom_target(${check} ALL DEPENDS "${PROJECT_BINARY_DIR}/flb-output-split/${check}")
  if(TARGET fluent-bit-bin)
    add_dependencies(fluent-bit-bin ${check})
  endif()
endfunction()

# Installs the shared library beside Fluent Bit's own, where the installed binary looks for it.
function(flb_output_split_install)
  install(FILES "$<TARGET_FILE:flb-output-split>" DESTINATION "${FLB_INSTALL_LIBDIR}"
    COMPONENT binary)
  get_filename_component(lib "${FLB_INSTALL_LIBDIR}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
  get_filename_component(bin "${FLB_INSTALL_BINDIR}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
  file(RELATIVE_PATH bin_to_lib "${bin}" "${lib}")
  if(TARGET fluent-bit-bin)
    set_property(TARGET fluent-bit-bin APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  endif()
  if(TARGET fluent-bit-shared)
    set_property(TARGET fluent-bit-shared APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  endif()
endfunction()

function(flb_output_split_attach)
  if(NOT TARGET fluent-bit-static)
    message(FATAL_ERROR "flb-output-split: this Fluent Bit has no fluent-bit-static target")
  endif()
  flb_output_split_check_version()
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/flb-output-split")

  # Whoever builds one self-contained binary will not carry our library along with it.
  if(FLB_OUTPUT_SPLIT_STATIC OR (FLB_OUTPUT_SPLIT_STATIC STREQUAL "" AND NOT FLB_SHARED_LIB))
    flb_output_split_cargo_library(flb-output-split PACKAGE flb-output-split TYPE STATIC)
  else()
    flb_output_split_cargo_library(flb-output-split PACKAGE flb-output-split TYPE SHARED)
    flb_output_split_install()
  endif()

  set(glue "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/common")
  flb_output_split_add_sources(
    "${glue}/split_check.c"
    "${glue}/split_engine.c"
    "${glue}/split_http.c"
    "${glue}/split_lanes.c"
    "${glue}/split_metrics.c"
    "${glue}/split_output.c")
  foreach(target fluent-bit-static fluent-bit-shared)
    if(TARGET ${target})
      # Every plugin links to fluent-bit-static, so any of them can use the glue.
      target_include_directories(${target} PUBLIC "${FLB_OUTPUT_SPLIT_ROOT}/include" "${glue}")
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES flb-output-split)
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES flb-output-split)
    endif()
  endforeach()
  flb_output_split_redirect(flb_engine.c
    flb_task_retry_create=${FLB_OUTPUT_SPLIT_ENGINE_HOOKS}_task_retry_create
    flb_task_retry_clean=${FLB_OUTPUT_SPLIT_ENGINE_HOOKS}_task_retry_clean)
  flb_output_split_redirect(flb_http_client.c
    flb_upstream_conn_get=flb_split_conn_get
    flb_io_net_write=flb_split_net_write)
  flb_output_split_redirect(flb_reload.c flb_config_load_config_format=flb_split_config_load)
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/fluent-bit.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_DEFINITIONS flb_config_load_config_format=flb_split_config_load)

  flb_output_split_add_store()
  flb_output_split_adopt()
  flb_output_split_check_host()
  if(FLB_OUTPUT_SPLIT_PUBSUB)
    flb_output_split_add_pubsub()
  endif()
endfunction()

cmake_language(DEFER CALL flb_output_split_attach)
