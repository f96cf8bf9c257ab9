# Builds a crate of this workspace with cargo, and makes it an imported CMake target:
#
#   flb_output_split_cargo_library(<target> PACKAGE <crate> TYPE SHARED|STATIC [EXCLUDE_FROM_ALL])
#   flb_output_split_cargo_program(<target> PACKAGE <crate>)
#
# Cargo's output goes under the calling project's build tree, never into this one.

include_guard(GLOBAL)

set(FLB_OUTPUT_SPLIT_CARGO_DIR "${CMAKE_BINARY_DIR}/flb-output-split-cargo"
  CACHE PATH "Where cargo builds flb-output-split")
set(FLB_OUTPUT_SPLIT_CARGO_TARGET "" CACHE STRING "Rust's target triple, when cross-compiling")

# Sets `out` to the folder in which cargo leaves what it makes of `package`.
function(_flb_output_split_cargo_out out package)
  get_filename_component(folder
    "${FLB_OUTPUT_SPLIT_CARGO_DIR}/${package}/${FLB_OUTPUT_SPLIT_CARGO_TARGET}/release" ABSOLUTE)
  set(${out} "${folder}" PARENT_SCOPE)
endfunction()

# Adds the target cargo-<package>, which makes the files `products`. The other arguments end the
# command line of `cargo rustc`.
function(_flb_output_split_cargo_target package products)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  find_program(CARGO_EXECUTABLE cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
  if(NOT CARGO_EXECUTABLE)
    message(FATAL_ERROR "flb-output-split needs cargo (Rust 1.88 or later), which was not found. "
      "To build Fluent Bit without it, use the kit that `make package` makes.")
  endif()

  set(flags --release --locked --package ${package}
    --target-dir "${FLB_OUTPUT_SPLIT_CARGO_DIR}/${package}")
  if(FLB_OUTPUT_SPLIT_CARGO_TARGET)
    list(APPEND flags --target ${FLB_OUTPUT_SPLIT_CARGO_TARGET}
      --config "target.${FLB_OUTPUT_SPLIT_CARGO_TARGET}.linker=\"${CMAKE_C_COMPILER}\"")
  endif()

  # Panic messages would otherwise carry the paths of the build machine. The last match wins.
  set(remap "")
  foreach(path IN ITEMS "$ENV{HOME}" "$ENV{RUSTUP_HOME}" "$ENV{CARGO_HOME}" "${root}"
      "${FLB_OUTPUT_SPLIT_CARGO_DIR}")
    if(path)
      string(APPEND remap "\"--remap-path-prefix=${path}=.\",")
    endif()
  endforeach()

  # Cargo knows best what is stale, so it always runs. It cannot reach make's job server.
  add_custom_target(cargo-${package}
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS "TARGET_CC=${CMAKE_C_COMPILER}"
            "${CARGO_EXECUTABLE}" rustc ${flags} --config "build.rustflags=[${remap}]" ${ARGN}
    BYPRODUCTS ${products}
    WORKING_DIRECTORY "${root}"
    USES_TERMINAL VERBATIM)
endfunction()

function(flb_output_split_cargo_library target)
  cmake_parse_arguments(ARG "EXCLUDE_FROM_ALL" "PACKAGE;TYPE" "" ${ARGN})
  if(NOT ARG_PACKAGE OR NOT ARG_TYPE MATCHES "^(SHARED|STATIC)$")
    message(FATAL_ERROR "${target} needs PACKAGE <crate> and TYPE SHARED or STATIC")
  endif()

  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  _flb_output_split_cargo_out(out ${ARG_PACKAGE})
  string(REPLACE "-" "_" name "lib${ARG_PACKAGE}")
  file(STRINGS "${root}/build.rs" abi REGEX "^const ABI_VERSION")
  string(REGEX REPLACE ".*= ([0-9]+).*" "\\1" abi "${abi}")
  set(soname "${name}.so.${abi}")

  if(NOT TARGET cargo-${ARG_PACKAGE})
    # With an rlib among the crate types, as in Cargo.toml, cargo would skip LTO.
    _flb_output_split_cargo_target(${ARG_PACKAGE} "${out}/${name}.a;${out}/${name}.so"
      --lib --features c-allocator --crate-type cdylib,staticlib
      -- "-Clink-arg=-Wl,-soname,${soname}")
  endif()

  add_library(${target} ${ARG_TYPE} IMPORTED GLOBAL)
  set(lib "${FLB_OUTPUT_SPLIT_CARGO_DIR}/lib")
  if(ARG_TYPE STREQUAL "SHARED")
    # The loader looks for the SONAME, which is not what cargo calls the file.
    set(library "${lib}/${soname}")
    set(script "")
    set(finish -E copy "${out}/${name}.so" "${library}")
    set_target_properties(${target} PROPERTIES IMPORTED_SONAME ${soname})
  else()
    set(library "${lib}/${name}.a")
    set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SealArchive.cmake")
    string(REPLACE "-" "_" prefix "${ARG_PACKAGE}")
    set(finish "-DPREFIX=${prefix}" "-DINPUT=${out}/${name}" "-DOUTPUT=${library}" "-DCC=${CMAKE_C_COMPILER}"
      "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DAR=${CMAKE_AR}" -P "${script}")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;m;${CMAKE_DL_LIBS}")
  endif()
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}")

  string(TOLOWER "cargo-${ARG_PACKAGE}-${ARG_TYPE}" finished)
  if(NOT TARGET ${finished})
    add_custom_command(OUTPUT "${library}"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${lib}"
      COMMAND "${CMAKE_COMMAND}" ${finish}
      DEPENDS cargo-${ARG_PACKAGE} "${out}/${name}.so" "${out}/${name}.a" ${script}
      VERBATIM)
    add_custom_target(${finished} ALL DEPENDS "${library}")
    set_target_properties(${finished} PROPERTIES EXCLUDE_FROM_ALL ${ARG_EXCLUDE_FROM_ALL})
  endif()
  add_dependencies(${target} ${finished})
endfunction()

function(flb_output_split_cargo_program target)
  cmake_parse_arguments(ARG "" "PACKAGE" "" ${ARGN})
  _flb_output_split_cargo_out(out ${ARG_PACKAGE})
  _flb_output_split_cargo_target(${ARG_PACKAGE} "${out}/${ARG_PACKAGE}"
    --bin ${ARG_PACKAGE} -- -Cstrip=symbols)
  set_target_properties(cargo-${ARG_PACKAGE} PROPERTIES EXCLUDE_FROM_ALL OFF)

  add_executable(${target} IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${out}/${ARG_PACKAGE}")
  add_dependencies(${target} cargo-${ARG_PACKAGE})
endfunction()
