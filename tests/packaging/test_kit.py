"""The kit, without Fluent Bit: what it holds, and that CMake takes its libraries with no cargo."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from building import ROOT, cmake_build, dynamic_entries, run

PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(consumer C)
set(CMAKE_SYSTEM_PROCESSOR ${PROCESSOR})
include(${KIT}/cmake/Prebuilt.cmake)
flb_output_split_cargo_library(split PACKAGE flb-output-split TYPE ${TYPE})
flb_output_split_cargo_library(pubsub PACKAGE flb-pubsub TYPE STATIC)
flb_output_split_cargo_program(command PACKAGE flb-dead-letters)
add_executable(consumer consumer.c)
target_include_directories(consumer PRIVATE ${KIT}/include)
target_link_libraries(consumer split pubsub)
add_custom_command(TARGET consumer POST_BUILD COMMAND command --version)
"""

PROGRAM = r"""
#include <stdio.h>
#include <flb_output_split.h>
int main(void) { printf("%zu", flb_output_split_count_records("\x92\1\x80\x92\2\x80", 6, NULL)); }
"""


@pytest.fixture
def kit(products: Path) -> Path:
    return products / "kit"


@pytest.fixture
def consumer(tmp_path: Path) -> Path:
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "consumer.c").write_text(PROGRAM)
    return tmp_path


def test_holds_all_the_glue_and_no_rust(kit: Path) -> None:
    glue = run("git", "ls-files", "cmake", "fluent-bit", "include", "pubsub/include", cwd=ROOT)
    assert [name for name in glue.splitlines() if not (kit / name).is_file()] == []
    assert not [*kit.rglob("*.rs"), *kit.rglob("Cargo.toml")]


def test_its_static_libraries_define_all_that_the_glue_calls(kit: Path) -> None:
    headers = [*kit.glob("**/include/*.h"), kit / "fluent-bit/common/flb_output_split_glue.h"]
    text = "".join(header.read_text() for header in headers)
    declared = set(re.findall(r"^(?!typedef)\w.*?\b(flb_\w+)\(", text, re.MULTILINE))
    symbols = run("nm", "--extern-only", "--defined-only", *kit.glob("built/*/*.a"))
    assert declared
    assert declared <= set(re.findall(r"^[0-9a-f]+ T (\S+)$", symbols, re.MULTILINE))


@pytest.mark.parametrize("link", ["SHARED", "STATIC"])
def test_links(kit: Path, consumer: Path, link: str) -> None:
    options = f"-DKIT={kit}", f"-DTYPE={link}", f"-DPROCESSOR={os.uname().machine}"
    cmake_build(consumer, consumer / "build", *options)
    program = consumer / "build/consumer"
    assert run(program) == "2"
    assert ("libflb_output_split.so.0" in dynamic_entries(program, "NEEDED")) == (link == "SHARED")


def test_another_processor_is_refused_by_name(kit: Path, consumer: Path) -> None:
    options = f"-DKIT={kit}", "-DTYPE=STATIC", "-DPROCESSOR=m68k"
    done = subprocess.run(["cmake", ".", *options], cwd=consumer, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"kit is for {os.uname().machine}" in done.stderr


def test_names_the_licences_of_what_is_compiled_in(kit: Path) -> None:
    notices = (kit / "THIRD-PARTY-NOTICES").read_text()
    crates = set(re.findall(r"^======== (\S+) v", notices, re.MULTILINE))
    assert crates >= {"jiter", "libdeflate-sys", "zlib-rs", "walkdir"}
    assert not crates & {"cbindgen", "prost", "flb-pubsub"}
    assert "Eric Biggers" in notices
