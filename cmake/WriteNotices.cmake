# Writes the licences of the crates that are compiled into our libraries and command:
#
#   cmake -DCARGO=<cargo> -DOUTPUT=<file> -P WriteNotices.cmake

execute_process(
  COMMAND "${CARGO}" tree --locked --workspace --edges normal,no-proc-macro --prefix none
  OUTPUT_VARIABLE tree COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND "${CARGO}" metadata --locked --format-version 1
  OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)

# Our own crates, and those that were listed before, have something after their version.
string(REGEX MATCHALL "[^ \n]+ v[^ \n]+\n" crates "${tree}")
list(TRANSFORM crates STRIP)
list(REMOVE_DUPLICATES crates)
list(SORT crates)

set(notices "flb-output-split holds code from the following, under these licences.\n")
foreach(crate IN LISTS crates)
  string(REPLACE " v" "-" folder "${crate}")
  string(REPLACE "+" "[+]" folder "${folder}")
  set(files "")
  if(metadata MATCHES "\"manifest_path\":\"([^\"]*/${folder})/Cargo.toml\"")
    set(folder "${CMAKE_MATCH_1}")
    file(GLOB files RELATIVE "${folder}" "${folder}/LICENSE*" "${folder}/*/COPYING")
  endif()
  if(NOT files)
    message(FATAL_ERROR "Found no licence for ${crate}")
  endif()
  foreach(file IN LISTS files)
    file(READ "${folder}/${file}" text)
    string(APPEND notices "\n======== ${crate}: ${file} ========\n\n${text}")
  endforeach()
endforeach()
file(WRITE "${OUTPUT}" "${notices}")
