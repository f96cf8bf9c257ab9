"""Builds the project from a fresh clone, the way someone who packages it would."""

import shutil
from pathlib import Path

import pytest
from building import ROOT, cmake_build, run


@pytest.fixture(scope="session")
def origin(tmp_path_factory: pytest.TempPathFactory) -> str:
    """The URL of a git repository that holds the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("origin")
    files = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in files.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in ["init"], ["add", "."], ["commit", "--message", "Snapshot"]:
        run("git", *settings, *command, cwd=folder)
    return folder.as_uri()


@pytest.fixture(scope="session")
def products(origin: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The packages, the kit, and an installation that has been moved. Their sources are gone."""
    work, folder = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("products")
    run("git", "clone", origin, work / "source")
    cmake_build(work / "source", work / "build", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--build", work / "build", "--target", "kit")
    run("cmake", "--install", work / "build", "--prefix", work / "prefix")
    (kit,) = work.glob("build/flb-output-split-kit-*.tar.gz")
    run(
        "tar", "--extract", "--file", kit, "--one-top-level=kit", "--strip-components=1", cwd=folder
    )
    run("cpack", "-B", folder, cwd=work / "build")
    (work / "prefix").rename(folder / "prefix")
    shutil.rmtree(work)
    return folder


@pytest.fixture(scope="session")
def prefix(products: Path) -> Path:
    return products / "prefix"


@pytest.fixture(scope="session")
def debian(products: Path) -> Path:
    """The Debian package, unpacked, with its control files in DEBIAN."""
    (package,) = products.glob("flb-output-split_*.deb")
    run("dpkg-deb", "--raw-extract", package, products / "debian")
    return products / "debian"


@pytest.fixture(scope="session")
def ship_log(prefix: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The example, built from a copy against the installation."""
    folder = tmp_path_factory.mktemp("example")
    shutil.copytree(ROOT / "examples", folder / "source")
    cmake_build(folder / "source", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    return folder / "build/ship_log"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "127.0.0.1", prepend=",")
