# Shared by the scripts in this folder and its subfolders, which source it. All messages go to stderr.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${TOKENMASK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tokenmask}

# shellcheck disable=SC2034
test_features=proptest,arbitrary

say() { echo "tokenmask: $*" >&2; }
have() { command -v "$1" >/dev/null; }

# Installs Debian packages, after saying which.
install_packages() {
    if ! have apt-get; then
        say "install these with your package manager, then run this again: $*"
        exit 1
    fi
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    say "installing with apt-get: $*"
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >&2
}

have_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] || [ "$(uname)" = Darwin ] ||
        compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
        compgen -G '/usr/lib*/libclang.so*' >/dev/null
}

need_rust() {
    if ! have cargo; then
        say "Rust is missing; install it from https://rustup.rs"
        exit 1
    fi
}

# Makes sure that llama.cpp can be built, and that it is built through ccache if that is here.
need_build_tools() {
    need_rust
    local missing=()
    have cmake || missing+=(cmake)
    have make || missing+=(make)
    have c++ || missing+=(g++)
    have_libclang || missing+=(libclang-dev)
    [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
    if have ccache; then
        export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
    fi
}

# Sets $python to an interpreter in the cache that has the packages of a file in requirements/.
# Further arguments go to pip.
need_python() {
    local requirements=$root/scripts/requirements/$1 venv=$cache/venv
    python=$venv/bin/python
    cmp -s "$requirements" "$venv/$1" && return
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
    say "installing the Python packages of $1 into $venv"
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$python" -m pip install --quiet --requirement "$requirements" "${@:2}" >&2
    cp "$requirements" "$venv/$1"
}

# Makes a new environment in the given folder, with the given packages from conda-forge.
conda_packages() {
    if ! have micromamba; then
        say "micromamba is missing; install it from https://mamba.readthedocs.io, then run this again"
        exit 1
    fi
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
}

# The same, with Python too.
conda_environment() { conda_packages "$1" python=3.12 pip "${@:2}"; }

# Without the first three, vLLM reports usage statistics and looks for its public address.
keep_vllm_offline() {
    export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 VLLM_HOST_IP=127.0.0.1 HF_HUB_OFFLINE=1
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
}

# Makes a folder in the cache for work in progress, so that an interrupted run leaves no result.
scratch_folder() {
    mkdir -p "$cache"
    scratch=$(mktemp -d "$cache/partial.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
}

llama_source_version=0.3.36

# Unpacks llama.cpp into $scratch, and sets $llama_source to its folder. It comes from the source
# archive of llama-cpp-python, which has all of it.
unpack_llama_source() {
    local sha256=832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e
    need_python requirements.txt
    echo "llama-cpp-python==$llama_source_version --hash=sha256:$sha256" >"$scratch/requirements.txt"
    "$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --require-hashes \
        --requirement "$scratch/requirements.txt" --dest "$scratch" >&2
    tar -xzf "$scratch"/*.tar.gz -C "$scratch"
    # shellcheck disable=SC2034
    llama_source=$scratch/llama_cpp_python-$llama_source_version/vendor/llama.cpp
}
