#!/usr/bin/env bash
# usage: emulate.sh SYSROOT COMMAND...
# Runs COMMAND so that every aarch64 program that it starts goes through QEMU. The rule lives in a
# user namespace, so it needs no privilege and does not change the machine. That takes Linux 6.7.
set -euo pipefail
sysroot=$1

# A script, because tests start programs with an empty environment.
qemu=$sysroot/qemu
[[ -e $qemu ]] || install /dev/stdin "$qemu" <<END
#!/bin/sh
exec "$(type -P qemu-aarch64)" -L "$sysroot" "\$@"
END

# An ELF header of 64 bits, little-endian, for an executable or a shared object, and EM_AARCH64.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
exec unshare --map-root-user --mount bash -euc '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  echo "$0" >/proc/sys/fs/binfmt_misc/register
  exec "$@"' ":aarch64:M::$magic:$mask:$qemu:" "${@:2}"
