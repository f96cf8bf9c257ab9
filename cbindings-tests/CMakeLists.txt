# Each file is a program that links the shared library. ctest runs each TEST() on its own, and
# each whole program again under Valgrind; `ctest -LE valgrind` leaves those out.

set(CMAKE_C_STANDARD 99)
add_compile_definitions(_GNU_SOURCE)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
find_program(VALGRIND_EXECUTABLE valgrind REQUIRED)

add_library(test_support OBJECT support/check.c support/chunk.c support/log.c support/plugin.c)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC FlbOutputSplit::shared PkgConfig::MSGPACK Threads::Threads)
# Lazy binding would put the loader's frames on the stacks that are measured.
target_link_options(test_support PUBLIC LINKER:-z,now)

file(GLOB sources CONFIGURE_DEPENDS *.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(test_${name} "${source}")
  target_link_libraries(test_${name} test_support)

  file(STRINGS "${source}" tests REGEX "^TEST\\(")
  list(TRANSFORM tests REPLACE "^TEST\\((.*)\\)" "\\1")
  foreach(test IN LISTS tests)
    add_test(NAME ${name}.${test} COMMAND test_${name} ${test})
  endforeach()

  # "nouserintercepts" leaves a test its own malloc, which calls the one that Valgrind watches.
  add_test(NAME valgrind.${name}
    COMMAND "${VALGRIND_EXECUTABLE}" --quiet --error-exitcode=99 --leak-check=full
            --show-leak-kinds=all --errors-for-leak-kinds=all --num-callers=30
            "--suppressions=${CMAKE_CURRENT_SOURCE_DIR}/valgrind.supp"
            --soname-synonyms=somalloc=nouserintercepts $<TARGET_FILE:test_${name}>)
  set_tests_properties(valgrind.${name} PROPERTIES LABELS valgrind)
endforeach()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
