# shellcheck shell=bash
# What the scripts share: installing missing packages, and building. Sourced, from the top folder.

jobs=$(nproc)
venv=$PWD/build/venv

step() {
    printf '\n== %s\n' "$*"
}

# check TITLE COMMAND...; a failure does not stop the checks that follow.
failed=
check() {
    step "$1"
    "${@:2}" || failed+=$'\n  '$1
}

conclude() {
    step "${failed:+Failed:}${failed:-All checks passed}"
    [[ -z $failed ]]
}

# Whether what a Debian package provides is here, however it was installed.
is_present() {
    case $1 in
    gcc) command -v cc ;;
    gcc-aarch64-linux-gnu) command -v aarch64-linux-gnu-gcc ;;
    libc6-dev) echo '#include <stdio.h>' | cc -E - ;;
    libyaml-dev) pkg-config --exists yaml-0.1 ;;
    libxxhash-dev) pkg-config --exists libxxhash ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libopenblas-dev) pkg-config --exists openblas ;;
    libomp-dev) clang-tidy --checks='-*,misc-unused-parameters' /dev/null -- -xc -include omp.h ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    python3-dev) test -f "$(python3 -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

require() {
    local missing=() package sudo=()
    for package in "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Please install these, given by their Debian names, and try again: ${missing[*]}" >&2
        exit 1
    fi
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Please run this as root, and try again: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        sudo=(sudo)
    fi
    step "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

require_build_tools() {
    require gcc libc6-dev make cmake pkg-config libyaml-dev libxxhash-dev libopenblas-dev "$@"
}

# Installs the Python modules that build/venv lacks. Each is named like its package, less a
# plug-in's prefix.
require_modules() {
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    local missing=() module
    for module in "$@"; do
        "$venv/bin/python" -c "import ${module#pytest-}" 2>/dev/null || missing+=("$module")
    done
    ((${#missing[@]})) || return 0
    step "Installing into build/venv: ${missing[*]}"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "${missing[@]}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# Configures build/ with the tests and the Python package.
configure_everything() {
    require_build_tools g++ libcmocka-dev python3 python3-venv python3-dev
    require_modules numpy pytest pytest-xdist
    quietly cmake -S . -B build -DTW_TESTS=ON -DTW_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python"
}

# Prints the folder of the toolkit's NVRTC, or else installs NVIDIA's wheel and prints that one's.
# It stays out of build/venv, where the Python package would prefer it to the emulator.
nvrtc_folder() {
    local folder
    folder=$(sed -n 's/^TW_NVRTC_FOLDER:[A-Z]*=//p' build/CMakeCache.txt)
    if ! compgen -G "$folder/libnvrtc.so.*" >/dev/null; then
        step "Installing into build/nvrtc: nvidia-cuda-nvrtc" >&2
        "$venv/bin/pip" install --quiet --disable-pip-version-check --upgrade \
            --target build/nvrtc 'nvidia-cuda-nvrtc==13.0.*' >&2 || return
        folder=$PWD/build/nvrtc/nvidia/cu13/lib
    fi
    echo "$folder"
}

# build FOLDER [TARGET...]; shows only warnings and errors.
build() {
    step "Building in $1/"
    local log=$1/build.log
    cmake --build "$1" --parallel "$jobs" ${2:+--target} "${@:2}" >"$log" || {
        tail -n 40 "$log" >&2
        return 1
    }
}
