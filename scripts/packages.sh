# shellcheck shell=bash
# Sourced by the other scripts: `need` notes what is missing, and `install_missing` installs it.

missing=()

# need PACKAGE PROBE...: the Debian package is needed unless the probe command succeeds.
need() {
    local package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

has_header() {
    echo "#include <$1>" | ${CC:-cc} -E -x c -
}

install_missing() {
    [ ${#missing[@]} -gt 0 ] || return 0
    local as_root=()
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
        echo "Missing, by their names in Debian: ${missing[*]}" >&2
        echo "Install them with this system's package manager, then run $0 again." >&2
        exit 1
    fi
    echo "Installing with apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || echo "Could not refresh every package list; going on with those at hand." >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        "${missing[@]}" >/dev/null
    missing=()
}

# python_tools NAME REQUIREMENT...: puts the packages on the PATH, in a virtual environment under build-tools/.
python_tools() {
    local venv=$PWD/build-tools/$1
    shift
    if [ "$(cat "$venv/requirements" 2>/dev/null)" != "$*" ]; then
        need python3-venv python3 -c 'import ensurepip'
        install_missing
        echo "Installing with pip into $venv: $*"
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
        echo "$*" >"$venv/requirements"
    fi
    PATH=$venv/bin:$PATH
}
