# shellcheck shell=bash
# Sourced after packages.sh, by the scripts that build, test and lint the Python package.

need_python_build() {
    need gcc cc --version
    need g++ g++ --version
    need git git --version
    need ninja-build ninja --version
    need pkg-config pkg-config --version
    need libjansson-dev pkg-config --exists jansson
    need libxxhash-dev has_header xxhash.h
    need llvm-19-dev test -e "$(llvm-config-19 --includedir 2>/dev/null)/llvm-c/Core.h"
    need python3-dev test -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

# Builds the package in build-python/ and installs it among its test requirements, whose programs go on the PATH.
# $PYTHON_ENV names a virtual environment that already has them.
install_python_package() {
    need_python_build
    install_missing
    if [ -n "${PYTHON_ENV:-}" ]; then
        PATH=$PYTHON_ENV/bin:$PATH
    else
        local requirements
        mapfile -t requirements <python/tests/requirements.txt
        python_tools python "${requirements[@]}"
    fi
    pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --force-reinstall \
        --config-settings build-dir=build-python --config-settings setup-args=-Dwerror=true .
}
