/* What a system asks of a module beyond its triple: unwind tables, branch marks and parts that can be
 * dropped.
 */
#include "gen/emit/llvm.h"

#include <llvm-c/Comdat.h>
#include <stdio.h>
#include <string.h>

static void set_module_flag(struct llvm_unit *unit, const char *name)
{
    LLVMValueRef one = LLVMConstInt(LLVMInt32TypeInContext(unit->context), 1, false);
    LLVMAddModuleFlag(unit->module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                      LLVMValueAsMetadata(one));
}

static void ask_for_unwind_table(struct llvm_unit *unit, LLVMValueRef function)
{
    enum { AT_EVERY_INSTRUCTION = 2 };
    unsigned kind = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(unit->context, kind, AT_EVERY_INSTRUCTION));
}

void llvm_follow_system(struct llvm_unit *unit)
{
    const struct system *system = unit->system;
    bool is_x86 = target_find(system->baseline)->architecture == ARCH_X86_64;
    if (system->marks_branches) {
        set_module_flag(unit, is_x86 ? "cf-protection-branch" : "branch-target-enforcement");
        set_module_flag(unit, is_x86 ? "cf-protection-return" : "guarded-control-stack");
    }
    for (LLVMValueRef each = LLVMGetFirstFunction(unit->module); each; each = LLVMGetNextFunction(each)) {
        if (LLVMIsDeclaration(each))
            continue;
        if (system->unwind_tables)
            ask_for_unwind_table(unit, each);
        if (system->frame_pointers)
            LLVMAddTargetDependentFunctionAttr(each, "frame-pointer", "non-leaf");
        if (system->marks_branches && !is_x86)
            LLVMAddTargetDependentFunctionAttr(each, "branch-target-enforcement", "true");
    }
}

/* The linkers of Mach-O and WebAssembly split an object at its symbols unasked. */
void llvm_make_droppable(struct llvm_unit *unit, LLVMValueRef global, const char *name)
{
    if (unit->system->format == OBJECT_COFF) {
        LLVMComdatRef group = LLVMGetOrInsertComdat(unit->module, name);
        LLVMSetComdatSelectionKind(group, LLVMNoDeduplicateComdatSelectionKind);
        LLVMSetComdat(global, group);
    } else if (unit->system->format == OBJECT_ELF && LLVMIsAFunction(global)) {
        char section[256];
        snprintf(section, sizeof section, ".text.poolc.%s", name);
        LLVMSetSection(global, section);
    }
}
