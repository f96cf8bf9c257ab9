"""The libraries and packages as they are shipped. cbindings-tests/layout.c has the structs."""

import json
import re
import tarfile
from pathlib import Path

import pytest
from building import ROOT, dynamic_entries, run

SONAME = "libflb_output_split.so.0"

FUNCTIONS = {
    "flb_output_split_count_records",
    "flb_output_split_destination_classify",
    "flb_output_split_destination_create",
    "flb_output_split_destination_destroy",
    "flb_output_split_destination_options",
    "flb_output_split_destination_set",
    "flb_output_split_options_init",
    "flb_output_split_outcome",
    "flb_output_split_send",
    "flb_output_split_set_log_cb",
    "flb_output_split_state_create",
    "flb_output_split_state_destroy",
}
"""Those that programs already link to. More may be added, but none removed."""

FILES = {
    "bin/flb-dead-letters",
    "include/flb_output_split.h",
    "lib/cmake/FlbOutputSplit/FlbOutputSplitConfig.cmake",
    "lib/cmake/FlbOutputSplit/FlbOutputSplitConfigVersion.cmake",
    "lib/libflb_output_split.a",
    "lib/libflb_output_split.so",
    f"lib/{SONAME}",
    "lib/pkgconfig/flb_output_split.pc",
    "share/doc/flb-output-split/THIRD-PARTY-NOTICES",
    "share/doc/flb-output-split/copyright",
}


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_installation_and_packages_hold_the_same_files(
    products: Path, prefix: Path, debian: Path
) -> None:
    (tarball,) = products.glob("flb-output-split-*.tar.gz")
    with tarfile.open(tarball) as archive:
        assert {entry.name.partition("/")[2] for entry in archive if not entry.isdir()} == FILES
    assert files_in(prefix) == FILES
    assert files_in(debian / "usr") == FILES


@pytest.mark.parametrize(
    ("library", "table"), [(SONAME, "--dynamic"), ("libflb_output_split.a", "--extern-only")]
)
def test_exports_are_the_headers_functions(debian: Path, library: str, table: str) -> None:
    header = (debian / "usr/include/flb_output_split.h").read_text()
    declared = set(re.findall(r"^\w.*\b(flb_output_split_\w+)\(", header, re.MULTILINE))
    symbols = run("nm", table, "--defined-only", debian / "usr/lib" / library)
    exported = re.findall(r"^[0-9a-f]+ \w (\S+)$", symbols, re.MULTILINE)
    assert {name for name in exported if not name.startswith("flb_output_split_glue_")} == declared
    assert declared >= FUNCTIONS


def test_the_packaged_command_reads_a_dead_letter(debian: Path) -> None:
    command = debian / "usr/bin/flb-dead-letters"
    lines = run(command, "show", ROOT / "dead-letters/tests/released").splitlines()
    assert {json.loads(line)["record"]["id"] for line in lines} == {1, 10, 11, 12}


def test_soname(debian: Path) -> None:
    assert dynamic_entries(debian / "usr/lib/libflb_output_split.so", "SONAME") == {SONAME}


def test_needs_only_libc_and_libgcc(debian: Path) -> None:
    library = debian / "usr/lib" / SONAME
    # The loader is part of libc.
    needed = {name for name in dynamic_entries(library, "NEEDED") if not name.startswith("ld-")}
    assert needed == {"libc.so.6", "libgcc_s.so.1"}
    assert "flb_" not in run("nm", "--dynamic", "--undefined-only", library)

    (depends,) = re.findall(r"^Depends: (.*)", (debian / "DEBIAN/control").read_text(), re.M)
    assert {entry.split()[0] for entry in depends.split(",")} == {"libc6", "libgcc-s1"}


def test_is_stripped_and_under_1500_kb(debian: Path) -> None:
    library = debian / "usr/lib" / SONAME
    assert ".symtab" not in run("readelf", "--sections", library)
    assert library.stat().st_size < 1_500_000


def test_debian_package_holds_no_path_of_this_machine(
    debian: Path, tmp_path_factory: pytest.TempPathFactory
) -> None:
    sysroot = run("rustc", "--print", "sysroot").strip()
    paths = [ROOT, tmp_path_factory.getbasetemp(), f"{Path.home()}/", sysroot]
    for name in files_in(debian):
        content = (debian / name).read_bytes()
        assert [path for path in paths if str(path).encode() in content] == [], name


def test_crate_builds_from_its_package(origin: str, tmp_path: Path) -> None:
    run("git", "clone", origin, tmp_path)
    flags = "--locked", "--package", "flb-output-split", "--target-dir", "target"
    run("cargo", "package", *flags, cwd=tmp_path)
    (crate,) = tmp_path.glob("target/package/flb-output-split-*.crate")
    with tarfile.open(crate) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names >= {"LICENSE", "README.md", "include/flb_output_split.h"}
