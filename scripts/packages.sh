# shellcheck shell=bash
# Sourced by the other scripts: the Debian and Ubuntu packages they need, and how to get them.
# In a list, a|b means the first of those that the distribution has.

# shellcheck disable=SC2034
{
  build_packages=(g++ cmake ninja-build lowdown libcli11-dev libfmt-dev liblz4-dev libssl-dev
    libsqlite3-dev libutf8proc-dev libuv1-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev
    libmicrohttpd-dev libcereal-dev libzstd-dev zlib1g-dev libucx-dev)
  test_packages=('libcatch2-dev|catch2' python3-pytest b3sum rhash xxhash strace fish tmux zsh
    libfuse3-dev rsync acl btrfs-progs xfsprogs zstd time gnupg hashdeep rclone curl)
  deb_packages=(dpkg-dev file)
  system_test_packages=(iproute2 man-db openssh-client "${deb_packages[@]}")
  # Installing these starts daemons, where there is a service manager.
  daemon_packages=(openssh-server prometheus prometheus-alertmanager systemd)
  browser_packages=(chromium chromium-driver python3-selenium fonts-dejavu-core)
  lint_packages=(clang-format clang-tidy shellcheck python3-venv eslint)
  fuzz_packages=(clang 'libclang-rt-dev|libclang-common-14-dev')
  arm64_packages=(g++-aarch64-linux-gnu qemu-user)
}

say() { printf '%s: %s\n' "$(basename "$0")" "$*" >&2; }

is_installed() {
  local name
  for name in ${1//|/ }; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) == installed* ]] && return 0
  done
  return 1
}

first_available() {
  local name
  for name in ${1//|/ }; do
    [[ $(apt-cache show "$name" 2>/dev/null) ]] && break
  done
  echo "$name"
}

need_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu; if the next step fails, install your distribution's: $*"
    return
  fi
  local package missing=() chosen=() as_root=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "there is no sudo; as root, run: apt-get install ${missing[*]##*|}"
      exit 2
    fi
    as_root=(sudo)
  fi
  say "installing ${missing[*]##*|}${as_root:+, through sudo}"
  # One unreachable repository is no reason to give up on the others.
  "${as_root[@]}" apt-get update -qq >&2 || true
  for package in "${missing[@]}"; do chosen+=("$(first_available "$package")"); done
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${chosen[@]}" >&2 </dev/null
}

# Tests spend much of their time waiting for other processes, so more run than there are processors.
test_jobs() { echo $(($(nproc) * 3 / 2)); }

# configure DIRECTORY [CMAKE-OPTION...], from the top of the source tree.
configure() {
  local directory=$1 first_time=()
  shift
  if [[ ! -f $directory/CMakeCache.txt ]]; then
    first_time=(-DDRAGON_TESTS=OFF)
    command -v ninja >/dev/null && first_time+=(-G Ninja)
    # With paths relative to the source tree, a clone in another directory uses the same cache.
    command -v ccache >/dev/null && first_time+=(--no-warn-unused-cli
      -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER="env;CCACHE_BASEDIR=$PWD;CCACHE_NOHASHDIR=1;ccache")
  elif (($# == 0)) && [[ -f $directory/build.ninja ]]; then
    return
  fi
  cmake -S . -B "$directory" "${first_time[@]}" "$@" >&2
}
