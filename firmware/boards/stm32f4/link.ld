/* All but the reset code runs from RAM. Erasing a sector stalls every read of the flash for a
 * quarter of a second or more, and the loop must keep running meanwhile.
 * The lengths are generous: the build compares sizes with board.toml, and can say what to shrink. */
MEMORY {
    FLASH : ORIGIN = 0x08000000, LENGTH = 1M
    RAM : ORIGIN = 0x20000000, LENGTH = 1M
}
ENTRY(cortex_reset)

SECTIONS {
    .text : {
        copy_start = .;
        KEEP(*(.vectors))
        *(.text*)
        code_end = .;
        *(.rodata*) *(.data*)
        . = ALIGN(4);
        copy_end = .;
    } > RAM AT > FLASH
    copy_from = LOADADDR(.text);

    .boot : { *(.boot) } > FLASH

    /* An emulator slows down on writes to a page that also holds code. */
    .bss MAX(ALIGN(copy_end, 8), ALIGN(code_end, 1024)) (NOLOAD) : {
        zero_start = .;
        *(.bss*) *(COMMON)
        . = ALIGN(4);
        zero_end = .;
    } > RAM

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
