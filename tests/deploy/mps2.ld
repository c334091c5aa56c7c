/* Arm's MPS2 boards: code in the RAM at 0, and the tensors in the 16 MB of PSRAM. */
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .bss 0x21000000 (NOLOAD) : { *(.bss*) }
}
