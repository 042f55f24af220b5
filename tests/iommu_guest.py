"""An emulated machine with an IOMMU, cgroups v2 and this one's programs."""

import subprocess

from guest import Guest
from harness import eventually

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


class IommuGuest(Guest):
    def __init__(self, folder, prefix, devices):
        """`prefix` is its /opt. Each of `devices` is as QEMU's -device takes it."""
        self.files = subprocess.Popen(["unshare", "--mount", "sh", "-c", SHARE, folder, prefix])
        eventually((folder / "fs").exists)
        machine = f"""
            -M q35,kernel-irqchip=split,memory-backend=ram -m 3G -smp 2
            -object memory-backend-memfd,id=ram,size=3G,share=on
            -device intel-iommu,intremap=on,caching-mode=on
            -chardev socket,id=fs,path={folder}/fs -device vhost-user-fs-pci,chardev=fs,tag=host
        """
        machine += " ".join(f"-device {device}" for device in devices)
        super().__init__(folder, INIT, MODULES, machine, "console=ttyS0 intel_iommu=on")

    def close(self):
        super().close()
        self.files.kill()
        self.files.communicate()
