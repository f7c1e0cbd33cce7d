"""Where the installed package keeps its headers, libraries and build files.

cmake -B build -DTenon_DIR="$(python -m tenon.paths cmake)"
"""

import argparse
from pathlib import Path

PREFIX = Path(__file__).absolute().parent
INCLUDE = PREFIX / "include"
LIB = PREFIX / "lib"
CMAKE = LIB / "cmake/Tenon"
PKGCONFIG = LIB / "pkgconfig"


def _main() -> None:
    folders = {
        "prefix": PREFIX,
        "include": INCLUDE,
        "lib": LIB,
        "cmake": CMAKE,
        "pkgconfig": PKGCONFIG,
    }
    parser = argparse.ArgumentParser(
        prog="python -m tenon.paths", description="Prints a folder of the installed package."
    )
    parser.add_argument("folder", choices=folders)
    print(folders[parser.parse_args().folder])


if __name__ == "__main__":
    _main()
