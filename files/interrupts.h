/* Puts off Ctrl-C, SIGTERM and their like while the program has files to remove. For the main thread only. */
#ifndef POOLC_FILES_INTERRUPTS_H
#define POOLC_FILES_INTERRUPTS_H

/* Pairs may nest. If a signal came in between, the outermost release ends the program by it. Nothing in
 * between may wait without end, except in interrupts_pause. */
void interrupts_hold(void);
void interrupts_release(void);

/* The signal that is being put off, or 0. */
int interrupts_pending(void);

/* Sleeps until a signal is put off or a child process ends, unless one did since the last call, and for at
 * most `seconds`. It may also return for no reason. Interrupts must be held. */
void interrupts_pause(double seconds);

#endif
