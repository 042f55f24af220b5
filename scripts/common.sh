# shellcheck shell=bash
# What the scripts share. Sourcing it changes to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The same cases for each property each time, so that a commit passes or fails for its own reasons.
export RC_PARAMS=${RC_PARAMS:-seed=1}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so see that it has the equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "There is no sudo here. As root, run: apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  as_root apt-get update -qq </dev/null >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# unpack_package PACKAGE FOLDER
unpack_package() {
  mkdir -p "$2"
  (
    cd "$2"
    rm -f ./*.deb
    apt-get download -qq "$1" || { as_root apt-get update -qq && apt-get download -qq "$1"; }
    dpkg-deb --extract ./*.deb .
  ) </dev/null >&2
}

# Its package depends on Qt and on database clients, for adapters that Tranche does not use. So the
# headers are unpacked here, and the package is not installed.
need_valijson() {
  [[ ! -d /usr/include/valijson && ! -d build/valijson/usr ]] && command -v apt-get >/dev/null || return 0
  unpack_package libvalijson-dev build/valijson
}

# Instances need the program. Installing its package would also open this machine to logins.
need_sshd() {
  [[ ! -x /usr/sbin/sshd && ! -x build/release/lib/tranche/sshd ]] && command -v apt-get >/dev/null || return 0
  unpack_package openssh-server build/openssh
  install -D build/openssh/usr/sbin/sshd build/release/lib/tranche/sshd
}

need_client_packages() {
  local boost=(libboost-dev libboost-url-dev)
  # Debian 12's usual Boost is too old to have Boost.URL.
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=(libboost1.81-dev); fi
  need_packages g++ cmake ninja-build ccache "${boost[@]}" libssl-dev libsodium-dev zlib1g-dev \
    nlohmann-json3-dev libtomlplusplus-dev libcli11-dev libfmt-dev libexpected-dev libcsv-dev \
    libre2-dev libcurl4-openssl-dev "$@"
}

need_build_packages() {
  need_client_packages mold libsqlite3-dev libspdlog-dev libabsl-dev libpq-dev libvirt-dev runc \
    conmon podman slirp4netns nftables e2fsprogs openssh-client libwrap0 "$@"
  # For the console. Any Node.js from 18 will do.
  command -v npm >/dev/null || need_packages nodejs npm
  need_valijson
  need_sshd
}

# The same, with what the node part of a cluster needs.
need_cluster_packages() {
  need_build_packages libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc \
    pkgconf "$@"
}

# None of these starts a service: each VM has a libvirt of its own.
need_vm_packages() {
  need_packages libvirt-daemon-driver-qemu qemu-system-x86 qemu-utils ovmf genisoimage iproute2 \
    e2fsprogs "$@"
}

# For guests, with the tools that make its initramfs. It is unpacked, since installing it would make
# it this machine's.
need_guest_kernel() {
  need_packages kmod cpio
  compgen -G 'build/guest/kernel/lib/modules/*/modules.dep' >/dev/null && return
  local name=linux-image-cloud-amd64
  unpack_package "$name" build/guest/kernel-name
  unpack_package "$(dpkg-deb --field build/guest/kernel-name/*.deb Depends | cut -d' ' -f1)" \
    build/guest/kernel
  /sbin/depmod --basedir build/guest/kernel "$(ls build/guest/kernel/lib/modules)"
}

need_test_packages() {
  need_cluster_packages libgtest-dev libgmock-dev librapidcheck-dev python3-pytest \
    python3-pytest-{xdist,timeout,instafail} python3-{jsonschema,aiosmtpd} openssl binutils busybox-static \
    curl debootstrap git procps rsync socat tmux tzdata libc-ares2 libevent-2.1-7 "$@"
  command -v chromium >/dev/null || [[ -n ${CHROMIUM:-} ]] || need_packages chromium fonts-dejavu-core
  [[ -n ${FIREFOX:-} ]] || ! grep -qsx ID=debian /etc/os-release || need_packages firefox-esr
  need_vm_packages libvirt-clients libxml2-utils python3-yaml
  # Installed, these would start serving.
  [[ -x build/prometheus/usr/bin/promtool ]] || unpack_package prometheus build/prometheus
  [[ -x build/registry/usr/bin/docker-registry ]] || unpack_package docker-registry build/registry
  [[ -x build/pgbouncer/usr/sbin/pgbouncer ]] || unpack_package pgbouncer build/pgbouncer
}

# build PRESET TARGET…
build() {
  local preset=$1
  shift
  # So that ccache serves every checkout, wherever it is, and files with precompiled headers too.
  export CCACHE_BASEDIR=$PWD CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  mkdir -p build
  (
    # Tests that run side by side each ask for a build.
    if command -v flock >/dev/null; then flock 9; fi
    cmake --preset "$preset" --log-level=WARNING >/dev/null
    NINJA_STATUS='[%f of %t, %e s] ' cmake --build --preset "$preset" --parallel "$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)" --target "$@" >&2
  ) 9>build/lock
}

# All that a package or a cluster has.
build_with_node_part() {
  # shellcheck disable=SC2119  # It takes further packages, and this needs none.
  need_cluster_packages
  build release product tranche_node
}

# pack_tarball STAGING FOLDER: installs into STAGING, packs that in FOLDER, and prints its name.
pack_tarball() (
  umask 022
  name=tranche-$(build/release/bin/tranche --version | cut -d' ' -f2)-linux-$(uname -m)
  cmake --install build/release --strip --prefix "$1/$name" >/dev/null
  tar -C "$1" --owner=0 --group=0 -czf "$2/$name.tar.gz" "$name"
  echo "$name"
)

# Leaves in build/debian a Debian 12 with nothing installed. It needs root.
need_debian_root() (
  need_packages debootstrap
  mkdir -p build
  exec 9>build/debian.lock
  flock 9
  [[ ! -d build/debian ]] || exit 0
  say "Fetching a minimal Debian"
  rm -rf --one-file-system build/debian.part
  unshare --mount debootstrap --variant=minbase bookworm build/debian.part >build/debian.log
  mv build/debian.part build/debian
)

# patiently WHAT COMMAND…: runs it until it succeeds, for up to $patience seconds.
patiently() {
  local deadline=$((SECONDS + ${patience:-180})) errors
  until { errors=$("${@:2}" 2>&1 >&3); } 3>&1; do
    ((SECONDS < deadline)) || die "Gave up waiting for $1: $errors
See: kubectl get pods --all-namespaces"
    sleep 0.5
  done
}

# Fills build/tools with what Debian lacks: ruff, and NVIDIA's headers to check ours against.
need_conda_tools() {
  [[ -x build/tools/bin/ruff ]] && return
  command -v micromamba >/dev/null || return 1
  micromamba create --yes --quiet --prefix "$PWD/build/tools" --override-channels \
    --channel conda-forge 'ruff=0.16' cuda-nvml-dev cuda-cudart-dev >&2
}

# Debian's, if it is there. Installing that would also start a server, so otherwise conda-forge's.
need_postgresql() {
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || [[ -x build/postgresql/bin/initdb ]] || {
    command -v micromamba >/dev/null || return 1
    micromamba create --yes --quiet --prefix "$PWD/build/postgresql" --override-channels \
      --channel conda-forge postgresql >&2
  }
  export TRANCHE_TEST_POSTGRES=$PWD/scripts/postgres
}

# Real programs for the tests to run: PyTorch for the CPU, transformers, PEFT, NVIDIA's Python
# binding, and gpustat.
need_pytorch() {
  compgen -G 'build/pytorch/conda-meta/peft-*' >/dev/null && return
  command -v micromamba >/dev/null || return 1
  micromamba create --yes --quiet --prefix "$PWD/build/pytorch" --override-channels \
    --channel conda-forge pytorch-cpu 'libblas=*=*openblas' nomkl nvidia-ml-py gpustat \
    transformers=5.17 peft >&2
}

need_jupyter() {
  [[ -x build/jupyter/bin/jupyter-lab ]] && return
  command -v micromamba >/dev/null || return 1
  micromamba create --yes --quiet --prefix "$PWD/build/jupyter" --override-channels \
    --channel conda-forge jupyterlab >&2
}

# A JavaScript client of Outscale's API, and its linter.
need_node_packages() {
  [[ -d tests/clients/node_modules/aws4fetch ]] && return
  npm ci --prefix tests/clients --silent >&2
}
