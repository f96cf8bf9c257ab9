# Script: makes the archive OUTPUT from cargo's INPUT.a, with no global symbols but those that
# INPUT.so exports and that start with PREFIX, which leaves out those of its dependencies.
# CC, NM, OBJCOPY and AR are the tools.
#
# Each Rust archive brings a standard library of its own, so two of them in one program would
# otherwise clash.

cmake_minimum_required(VERSION 3.19)

execute_process(COMMAND "${NM}" --dynamic --defined-only --format=posix "${INPUT}.so"
  OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE " [^\n]*\n" ";" exports "${exports}")
list(FILTER exports INCLUDE REGEX "^${PREFIX}")
list(TRANSFORM exports PREPEND "-Wl,--undefined=" OUTPUT_VARIABLE roots)
list(TRANSFORM exports PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE globals)

string(REGEX REPLACE "a$" "o" object "${OUTPUT}")
execute_process(
  COMMAND "${CC}" -r -nostdlib -Wl,--gc-sections,--strip-debug,--force-group-allocation
          ${roots} "${INPUT}.a" -o "${object}"
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND "${OBJCOPY}" ${globals} --remove-section=.llvmbc --remove-section=.llvmcmd "${object}"
  COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}")
execute_process(COMMAND "${AR}" rcsD "${OUTPUT}" "${object}" COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${object}")
