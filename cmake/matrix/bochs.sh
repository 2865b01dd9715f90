#!/usr/bin/env bash
# bochs.sh ROOT PROGRAM [ARGUMENTS]: runs a program on an emulated processor with AVX-512, which qemu
# lacks. Bochs emulates a whole PC, so this boots Linux from a CD image that holds the program.
# ROOT holds Debian's kernel, busybox-static, isolinux and syslinux-common, unpacked.
set -euo pipefail

root=$1
program=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir -p cd ram/{dev,proc,sys}
cp "$program" ram/program
cp "$root/bin/busybox" ram
ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents -t ram
# Bochs 2.7 misreports the size of what XSAVEC saves, so neither glibc nor Linux may use it.
cat >ram/init <<TEXT
#!/busybox sh
/busybox mount -t proc none /proc
/busybox mount -t sysfs none /sys
/busybox mount -t devtmpfs none /dev
/busybox mkdir /dev/shm
export GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVEC UCX_TLS=self OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive
/program ${*@Q}
echo "exit status \$?."
/busybox sleep 1
/busybox poweroff -f
TEXT
chmod +x ram/init
(cd ram && find . | ./busybox cpio -o -H newc) >cd/initrd

cp "$root"/boot/vmlinuz-* cd/linux
cp "$root"/usr/lib/{ISOLINUX/isolinux.bin,syslinux/modules/bios/ldlinux.c32} cd
echo "default linux initrd=initrd console=ttyS0,115200 quiet mitigations=off panic=-1" \
  "cryptomgr.notests clearcpuid=xsaves,xsavec,fsrm" >cd/isolinux.cfg
genisoimage -quiet -o cd.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd

cat >bochsrc <<'TEXT'
cpu: model=corei7_skylake_x, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
ata0-master: type=cdrom, path=cd.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
display_library: term
sound: driver=dummy
panic: action=fatal
TEXT
# Debian's Bochs starts in its debugger, and fails even when the guest has switched it off.
TERM=vt100 bochs -q -f bochsrc <<<continue &>log || true
cat console || tail log
grep -qF 'exit status 0.' console
