/* The systems that ahead-of-time code is made for. A target says which instructions there are, and a system
 * how they are packaged. The calling convention and reserved registers follow from its triple. */
#ifndef POOLC_EMIT_SYSTEM_H
#define POOLC_EMIT_SYSTEM_H

#include "gen/target.h"

enum object_format { OBJECT_ELF, OBJECT_COFF, OBJECT_MACH_O, OBJECT_WASM };

enum { SYSTEM_SPELLINGS = 4 };

struct system {
    const char *triple;   /* as --target spells it */
    const char *baseline; /* the CPU whose code runs on every machine of this system */
    /* Patterns for other triples that get the same code. LLVM ends the process on some, so it sees none. */
    const char *spellings[SYSTEM_SPELLINGS];
    const char *oldest_release; /* `triple` with the version that objects must state, or NULL */
    const char *extended;       /* a CPU of another triple that also serves this one, or NULL */

    enum object_format format;
    bool position_independent;
    bool unwind_tables;  /* debuggers, profilers or exceptions walk the stack by tables */
    bool frame_pointers; /* or by a chain of frames */
    bool marks_branches; /* a program's control flow is protected only if all its objects say they comply */
};

/* The table's entries in order, then NULL. */
const struct system *system_at(int index);

/* The system of a triple in any of its usual spellings, or NULL. */
const struct system *system_find(const char *triple);

/* The system that a CPU implies, or NULL if only C can be emitted for it. */
const struct system *system_of(const struct target *cpu);

bool system_has_cpu(const struct system *system, const struct target *cpu);

#endif
