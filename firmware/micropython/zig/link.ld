/* One block, which the loader may put anywhere. It need not be writable, so it has no variables. */
ENTRY(mpy_init)
PHDRS { code PT_LOAD; }
SECTIONS {
    .text ORIGIN : {
        KEEP(*(.entry))
        . = ALIGN(16);
        links_start = .;
        KEEP(*(SORT(.links.*)))
        *(.text* .rodata* .srodata* .data.rel.ro* .got*)
        . = ALIGN(8);
    } :code
    .variables : { *(.data* .sdata* .bss* .sbss* COMMON) }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame* .note*) }
}
ASSERT(SIZEOF(.variables) == 0, "A native module cannot have variables.")
