/* What the files of the LLVM back end share. */
#ifndef POOLC_EMIT_LLVM_H
#define POOLC_EMIT_LLVM_H

#include "gen/emit/machine_code.h"
#include "gen/emit/system.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

/* One module on its way to machine code. Units share nothing, so threads may each have their own. */
struct llvm_unit {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTargetMachineRef machine;
    const struct system *system;
    char fault[256]; /* the first error that LLVM reported */

    /* If set, told the stack frame of each function that llvm_watch_frame was called on and that has one. */
    void (*on_frame)(void *context, const char *function, int64_t bytes);
    void *frame_context;
};

/* Opens a unit whose functions may all use what `baseline` has. It must be closed even on failure. */
enum poolc_status llvm_open(struct llvm_unit *unit, const struct system *system,
                            const struct target *baseline, LLVMCodeModel model, struct poolc_error *error);
void llvm_close(struct llvm_unit *unit);

/* Adds a function for `target` and leaves the builder in its first block. */
LLVMValueRef llvm_begin_function(struct llvm_unit *unit, const char *name, LLVMTypeRef type,
                                 const struct target *target);
void llvm_set_flag(struct llvm_unit *unit, LLVMValueRef function, const char *attribute);
void llvm_watch_frame(LLVMValueRef function);

/* Lets a linker leave out a function or a constant that is not used, with all others of that `name`. */
void llvm_make_droppable(struct llvm_unit *unit, LLVMValueRef global, const char *name);

/* Gives a finished module what the linker, loader and debuggers of its system expect. Images do without. */
void llvm_follow_system(struct llvm_unit *unit);

/* The type of a kernel_function. */
LLVMTypeRef llvm_kernel_type(struct llvm_unit *unit);

/* Adds `kernel` as a kernel_function. Returns NULL if memory ran out. */
LLVMValueRef llvm_add_kernel(struct llvm_unit *unit, const char *name, const struct ir_kernel *kernel,
                             const struct target *target);

enum poolc_status llvm_emit(struct llvm_unit *unit, enum llvm_format format, struct blob *blob,
                            struct poolc_error *error);

#endif
