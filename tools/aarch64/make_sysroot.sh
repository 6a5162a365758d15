#!/usr/bin/env bash
# usage: make_sysroot.sh FOLDER
# Unpacks what Glassine needs of Debian 13 for arm64, with a virtual environment for the tests.
set -euo pipefail
sysroot=$1
here=$(dirname "${BASH_SOURCE[0]}")

packages=(
  base-files libstdc++-14-dev llvm-21-dev libmlir-21-dev mlir-21-tools liblld-21-dev libzstd-dev
  libprotobuf-dev protobuf-compiler libutf8proc-dev libgtest-dev libgmock-dev
  python3 libpython3-dev
  # libzip's CMake package insists on its programs.
  libzip-dev zipcmp zipmerge ziptool
)
# LLVM 21 is a backport. The lists of files lead from a bundled library to its licence.
mmdebstrap --variant=extract --architectures=arm64 --include="${packages[*]}" \
  --setup-hook='sed -i "/ trixie /{p;s/ trixie / trixie-backports /}" "$1/etc/apt/sources.list"' \
  --extract-hook='cd "$1" && mkdir packages && for deb in var/cache/apt/archives/*.deb; do
    dpkg-deb --info "$deb" md5sums >"packages/$(dpkg-deb --field "$deb" Package)"; done' \
  trixie "$sysroot"
# QEMU looks for every path in the sysroot first.
rm -rf "${sysroot:?}"/{bin,boot,dev,etc,home,proc,root,run,sbin,sys,tmp,var}
# Clang names the C++ headers through lib/gcc/../.., which Ninja shortens though lib is a link.
ln -s usr/include "$sysroot/include"

# CLI11 is only headers, and Debian's is too old.
prefix=$(python -c 'import sys; print(sys.prefix)')
(cd "$prefix" && cp -r --parents include/CLI share/cmake/CLI11 "$sysroot/usr")

# Unlike a flag, this does not reach the runtime of compiled models, which has other targets.
echo '--sysroot=<CFGDIR> -fuse-ld=lld' >"$sysroot/aarch64-unknown-linux-gnu.cfg"

"$here/emulate.sh" "$sysroot" "$sysroot/usr/bin/python3" -m venv --without-pip "$sysroot/venv"
pinned=$(grep -oE '\b(onnx|onnxruntime)==.*' "$here/../../environment.yml")
"$here/emulate.sh" "$sysroot" python -m pip --python "$sysroot/venv" install --quiet --no-compile \
  $pinned ml_dtypes pytest pytest-xdist hypothesis
# Tests build C programs for the machine that they run on.
cat >"$sysroot/venv/bin/clang" <<END
#!/bin/sh
exec clang-21 --target=aarch64-linux-gnu --config-user-dir="$sysroot" "\$@"
END
chmod +x "$sysroot/venv/bin/clang"
