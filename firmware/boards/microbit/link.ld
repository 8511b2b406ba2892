/* The lengths are generous: the build compares sizes with board.toml, and can say what to shrink. */
MEMORY {
    FLASH : ORIGIN = 0, LENGTH = 1M
    RAM : ORIGIN = 0x20000000, LENGTH = 1M
}
ENTRY(cortex_reset)

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.boot) *(.text*) *(.rodata*)
        . = ALIGN(4);
    } > FLASH

    .data : {
        copy_start = .;
        *(.data*)
        . = ALIGN(4);
        copy_end = .;
    } > RAM AT > FLASH
    copy_from = LOADADDR(.data);

    .bss (NOLOAD) : {
        zero_start = .;
        *(.bss*) *(COMMON)
        . = ALIGN(4);
        zero_end = .;
    } > RAM

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
