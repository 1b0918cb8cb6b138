#!/usr/bin/env bash
# Runs Windows CPython, with Windows wheels, under Wine. `./run windows` calls this script.
#
#   tests/windows.sh --check                    prints the reason and exits with status 2 if a prerequisite is missing
#   tests/windows.sh DIRECTORY [ARGUMENT...]    sets up DIRECTORY if necessary, then runs python.exe ARGUMENT...
set -euo pipefail

root_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python_version=$(<"$root_directory/.python-version")

# Prints the major version of the installed Wine, or else of the one that apt would install.
get_wine_version() {
    { wine --version || LC_ALL=C apt-cache policy wine | grep Candidate; } 2>/dev/null |
        sed -nE '1s/^[^0-9]*([0-9]+).*/\1/p'
}

print_missing_prerequisite() {
    local wine_version
    wine_version=$(get_wine_version) || true
    if [[ -n $wine_version ]] && ((wine_version <= 8)); then
        echo "Wine $wine_version cannot load PySide6 6.12, and PySide6 6.8, which Wine 8 can load," \
            "does not support Python $python_version. A newer Wine is required."
    elif ! command -v micromamba >/dev/null; then
        echo "micromamba is required, to download a Windows Python from conda-forge."
    fi
}

if [[ $1 == --check ]]; then
    error_message=$(print_missing_prerequisite)
    [[ -n $error_message ]] || exit 0
    echo "polysweep: $error_message" >&2
    exit 2
fi

build_directory=$1
export WINEPREFIX=$build_directory/prefix WINEDEBUG=${WINEDEBUG:--all}
# Wine forwards a QT_ variable only if its name starts with WINE.
export WINEQT_QPA_PLATFORM=offscreen
export WINEDLLOVERRIDES="mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b"
# Offscreen, Qt on Windows has no fonts unless it is given some: it would measure boxes and print no text.
export WINEQT_QPA_FONTDIR=Z:/usr/share/fonts/truetype/dejavu

if [[ ! -e $build_directory/python/python.exe ]]; then
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$build_directory/python" --platform win-64 \
        --channel conda-forge "python=$python_version"
    # This optional module can crash Wine.
    rm -f "$build_directory/python/DLLs/_wmi.pyd"
    winecfg -v win10
fi

if ! cmp -s "$root_directory/pyproject.toml" "$build_directory/installed.toml"; then
    uv pip install --quiet --target "$build_directory/python/Lib/site-packages" --python-version "$python_version" \
        --python-platform x86_64-pc-windows-msvc --requirements "$root_directory/pyproject.toml" --extra test
    cp "$root_directory/pyproject.toml" "$build_directory/installed.toml"
fi

# Python cannot open Wine's console handles, so it gets none.
wine "$build_directory/python/python.exe" "${@:2}" </dev/null 2>&1 | cat
