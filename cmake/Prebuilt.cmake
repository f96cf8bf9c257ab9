# In a kit, this stands in for Cargo.cmake: the same functions import what is already built.

include_guard(GLOBAL)

# Sets `out` to the one built file that matches `pattern`.
function(_flb_output_split_built out pattern)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  file(GLOB found "${root}/built/${CMAKE_SYSTEM_PROCESSOR}/${pattern}")
  if(NOT found)
    file(GLOB processors RELATIVE "${root}/built" "${root}/built/*")
    message(FATAL_ERROR "This flb-output-split kit is for ${processors}, and has no ${pattern} for "
      "${CMAKE_SYSTEM_PROCESSOR}. Run `make package` on that processor.")
  endif()
  set(${out} "${found}" PARENT_SCOPE)
endfunction()

function(flb_output_split_cargo_library target)
  cmake_parse_arguments(ARG "" "PACKAGE;TYPE" "" ${ARGN})
  string(REPLACE "-" "_" name "lib${ARG_PACKAGE}")
  add_library(${target} ${ARG_TYPE} IMPORTED GLOBAL)
  if(ARG_TYPE STREQUAL "SHARED")
    _flb_output_split_built(library "${name}.so.*")
    get_filename_component(soname "${library}" NAME)
    set_target_properties(${target} PROPERTIES IMPORTED_SONAME ${soname})
  else()
    _flb_output_split_built(library "${name}.a")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;m;${CMAKE_DL_LIBS}")
  endif()
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}")
endfunction()

function(flb_output_split_cargo_program target)
  cmake_parse_arguments(ARG "" "PACKAGE" "" ${ARGN})
  _flb_output_split_built(program ${ARG_PACKAGE})
  add_executable(${target} IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${program}")
endfunction()
