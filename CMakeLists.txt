# The library for C programs: FlbOutputSplit::shared and FlbOutputSplit::static.
# Fluent Bit itself takes it through cmake/FluentBit.cmake instead.

cmake_minimum_required(VERSION 3.19)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(flb-output-split VERSION ${version} LANGUAGES C
  DESCRIPTION "Sends a Fluent Bit log chunk as requests that fit the destination")

option(FLB_OUTPUT_SPLIT_EXAMPLES "Build the example (needs libcurl, Jansson and msgpack-c)" OFF)
option(FLB_OUTPUT_SPLIT_TESTS "Build the C tests (needs msgpack-c and Valgrind)" OFF)

include(cmake/Cargo.cmake)
flb_output_split_cargo_library(FlbOutputSplit::shared PACKAGE flb-output-split TYPE SHARED)
flb_output_split_cargo_library(FlbOutputSplit::static PACKAGE flb-output-split TYPE STATIC)
set_target_properties(FlbOutputSplit::shared FlbOutputSplit::static PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
flb_output_split_cargo_program(FlbOutputSplit::dead-letters PACKAGE flb-dead-letters)

include(cmake/Install.cmake)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(cmake/Package.cmake)
  include(cmake/Kit.cmake)
endif()

if(FLB_OUTPUT_SPLIT_EXAMPLES)
  add_subdirectory(examples)
endif()
if(FLB_OUTPUT_SPLIT_TESTS)
  enable_testing()
  add_subdirectory(cbindings-tests)
endif()
