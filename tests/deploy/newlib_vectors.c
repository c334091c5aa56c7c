/* Starts a program with newlib on a Cortex-M board. */
void _start(void);

/* A first stack, which newlib replaces, and the handler of reset. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20400000,
                                                                                   _start};
