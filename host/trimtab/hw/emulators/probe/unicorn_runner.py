"""The probe's process for ARM and RISC-V: CORE ELF IO_ADDRESS IO_SIZE, and calls on stdin."""

import sys

import unicorn as uc
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const as arm64
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

RETURN = 0x100  # below any program
RAM, SIZE = 0x20000000, 1 << 24
STACK_TOP, STACK_SIZE = RAM + SIZE, 1 << 13
PAINT = b"\xa5"
CALL_LIMIT = 10**8  # instructions


class Runner:
    def __init__(self, core: str, path: str) -> None:
        self.thumb, self.arm64 = core.startswith("m"), core == "arm64"
        if self.thumb:
            self.cpu = uc.Uc(uc.UC_ARCH_ARM, uc.UC_MODE_THUMB)
            self.cpu.ctl_set_cpu_model(getattr(arm, f"UC_CPU_ARM_CORTEX_{core.upper()}"))
            self.sp, self.link, self.first = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_R0
        elif self.arm64:
            self.cpu = uc.Uc(uc.UC_ARCH_ARM64, uc.UC_MODE_ARM)
            self.sp, self.link = arm64.UC_ARM64_REG_SP, arm64.UC_ARM64_REG_LR
            self.first = arm64.UC_ARM64_REG_X0
        else:
            self.cpu = uc.Uc(uc.UC_ARCH_RISCV, uc.UC_MODE_RISCV32)
            self.sp, self.link = riscv.UC_RISCV_REG_SP, riscv.UC_RISCV_REG_RA
            self.first = riscv.UC_RISCV_REG_A0
        self.cpu.mem_map(0, SIZE)
        self.cpu.mem_map(RAM, SIZE)
        with open(path, "rb") as file:  # noqa: PTH123
            for segment in ELFFile(file).iter_segments("PT_LOAD"):
                self.cpu.mem_write(segment["p_vaddr"], segment.data())
        self.cpu.hook_add(uc.UC_HOOK_BLOCK, self._enter_block)
        self.lengths: dict[tuple[int, int], int] = {}
        self.cost = 0
        self.lowest = STACK_TOP

    def call(self, address: int, arguments: list[int]) -> tuple[int, int]:
        """The instructions that the call took, and the most stack that any call has."""
        self.cost = 0
        self.cpu.mem_write(STACK_TOP - STACK_SIZE, PAINT * STACK_SIZE)
        self.cpu.reg_write(self.sp, STACK_TOP)
        self.cpu.reg_write(self.link, RETURN | self.thumb)
        for number, value in enumerate(arguments):
            self.cpu.reg_write(self.first + number, value)
        self.cpu.emu_start(address, RETURN)
        written = len(self.cpu.mem_read(STACK_TOP - STACK_SIZE, STACK_SIZE).lstrip(PAINT))
        return self.cost, max(written, STACK_TOP - self.lowest)

    def _enter_block(self, cpu: uc.Uc, address: int, size: int, _: object) -> None:
        if (address, size) not in self.lengths:
            self.lengths[address, size] = self._count(bytes(cpu.mem_read(address, size)))
            self.lowest = min(self.lowest, cpu.reg_read(self.sp))
        self.cost += self.lengths[address, size]
        if self.cost > CALL_LIMIT:
            sys.exit("a call did not return")

    def _count(self, code: bytes) -> int:
        """Instructions have two bytes or four. One that an IT block skips still counts."""
        count = at = 0
        while at < len(code):
            wide = code[at + 1] >= 0xE8 if self.thumb else self.arm64 or code[at] & 3 == 3
            at += 4 if wide else 2
            count += 1
        return count


def main(core: str, path: str, io_address: str, io_size: str) -> None:
    machine = Runner(core, path)
    for line in sys.stdin:
        numbers, data = line.split("=")
        address, *arguments = map(int, numbers.split())
        machine.cpu.mem_write(int(io_address), bytes.fromhex(data))
        cost, stack = machine.call(address, arguments)
        print("=", cost, stack, machine.cpu.mem_read(int(io_address), int(io_size)).hex())


if __name__ == "__main__":
    main(*sys.argv[1:])
