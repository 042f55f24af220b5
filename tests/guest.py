"""An emulated machine whose serial line leads to a shell."""

import os
import select
import shutil
import subprocess
import time

from harness import ROOT

END = b"<end>\n"
PATIENCE = 600


class Guest:
    def __init__(
        self, folder, init, modules, machine, kernel_options, patience=PATIENCE, threads="single"
    ):
        """`init` is its initramfs's. Whatever that starts must print <end> when it is ready.

        With `threads="multi"` it is faster, but QEMU 7.2 can hang a kernel that patches its code.
        """
        self.patience = patience
        root = folder / "initrd"
        for name in ("bin", "mnt", "dev"):
            (root / name).mkdir(parents=True, exist_ok=True)
        shutil.copy("/bin/busybox", root / "bin")
        (root / "init").write_text(init)
        (root / "init").chmod(0o755)
        subprocess.run([ROOT / "scripts/guest-modules", root, *modules.split()], check=True)
        pack = "find . | cpio --create --format newc --quiet >../initrd.cpio"
        subprocess.run(pack, shell=True, cwd=root, check=True)
        command = f"""
            qemu-system-x86_64 -accel tcg,thread={threads}
            -cpu max -nodefaults -display none -no-reboot
            -serial stdio -kernel {next(ROOT.glob("build/guest/kernel/boot/vmlinuz-*"))}
            -initrd {folder}/initrd.cpio {machine}
        """.split()
        command += ["-append", f"loglevel=1 panic=-1 mitigations=off {kernel_options}"]
        self.qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.read_until(END)

    def read_until(self, end):
        """One deadline for it all, since a kernel that is stuck goes on saying so."""
        said, deadline = b"", time.monotonic() + self.patience
        while not said.endswith(end):
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self.qemu.stdout], [], [], left)[0]:
                self.qemu.kill()
                raise TimeoutError(said)
            said += (more := os.read(self.qemu.stdout.fileno(), 65536))
            assert more, said
        return said.removesuffix(end).decode()

    def sh(self, script):
        """All that it prints."""
        os.write(self.qemu.stdin.fileno(), f"{{ {script}\n}} </dev/null; echo '<end>'\n".encode())
        return self.read_until(END).strip()

    def close(self):
        """As a power cut would."""
        self.qemu.kill()
        self.qemu.communicate()
