"""An emulated machine with an IOMMU, cgroups v2 and this one's programs."""

import os
import select
import shutil
import subprocess

from harness import ROOT, eventually

MODULES = "virtio_pci virtio_rng virtio_net virtiofs vfio_pci vfio_iommu_type1 tun bridge"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
# runc cannot pivot away from an initramfs.
mount -t tmpfs -o mode=755 root /mnt && cd /mnt
mkdir host usr etc opt proc sys dev run tmp var root && chmod 1777 tmp
mount -t virtiofs host host
for folder in usr etc opt; do mount --bind host/$folder $folder; done
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
mount -t proc proc proc && mount -t sysfs sys sys && mount -t devtmpfs dev dev
mount -t cgroup2 cgroup sys/fs/cgroup
ip link set lo up
stty -echo -onlcr
echo '<end>'
exec switch_root . /bin/sh -c 'cat | PATH=/opt/bin:/usr/bin:/usr/sbin HOME=/root bash'
"""
# Its view of this machine is read-only.
SHARE = """
for each in /usr:usr /etc:etc "$1":opt; do
  mkdir -p "$0/host/${each#*:}" && mount --bind -o ro "${each%:*}" "$0/host/${each#*:}" || exit
done
exec /usr/lib/qemu/virtiofsd --socket-path="$0/fs" -o source="$0/host",cache=always,log_level=err
"""
END = b"<end>\n"
PATIENCE = 600


class IommuGuest:
    def __init__(self, folder, prefix, devices):
        """`prefix` is its /opt. Each of `devices` is as QEMU's -device takes it."""
        root = folder / "initrd"
        for name in ("bin", "mnt"):
            (root / name).mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        subprocess.run([ROOT / "scripts/guest-modules", root, *MODULES.split()], check=True)
        pack = "find . | cpio --create --format newc --quiet >../initrd.cpio"
        subprocess.run(pack, shell=True, cwd=root, check=True)
        self.files = subprocess.Popen(["unshare", "--mount", "sh", "-c", SHARE, folder, prefix])
        eventually((folder / "fs").exists)
        machine = f"""
            qemu-system-x86_64 -accel tcg -cpu max -nodefaults -display none -no-reboot
            -serial stdio -M q35,kernel-irqchip=split,memory-backend=ram -m 3G -smp 2
            -object memory-backend-memfd,id=ram,size=3G,share=on
            -device intel-iommu,intremap=on,caching-mode=on
            -chardev socket,id=fs,path={folder}/fs -device vhost-user-fs-pci,chardev=fs,tag=host
            -kernel {next(ROOT.glob("build/guest/kernel/boot/vmlinuz-*"))}
            -initrd {folder}/initrd.cpio
        """.split()
        machine += ["-append", "console=ttyS0 loglevel=1 panic=-1 intel_iommu=on mitigations=off"]
        for device in devices:
            machine += ["-device", device]
        self.qemu = subprocess.Popen(machine, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.read_until(END)

    def read_until(self, end):
        said = b""
        while not said.endswith(end):
            assert select.select([self.qemu.stdout], [], [], PATIENCE)[0], said
            said += (more := os.read(self.qemu.stdout.fileno(), 65536))
            assert more, said
        return said.removesuffix(end).decode()

    def sh(self, script):
        """All that it prints."""
        os.write(self.qemu.stdin.fileno(), f"{{ {script}\n}} </dev/null; echo '<end>'\n".encode())
        return self.read_until(END).strip()

    def close(self):
        for process in (self.qemu, self.files):
            process.kill()
            process.communicate()
