/* Arm's MPS3 board with a Cortex-M55: all but the vectors lie in its large DDR memory. */
SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .text 0x60000000 : { *(.text*) *(.rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data : { *(.data*) }
    .bss (NOLOAD) : { *(.bss*) }
}
