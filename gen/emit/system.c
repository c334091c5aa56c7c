#include "gen/emit/system.h"

#include <fnmatch.h>
#include <stddef.h>
#include <string.h>

#define LINUX .position_independent = true
#define LINUX_64 LINUX, .unwind_tables = true
#define WINDOWS .format = OBJECT_COFF, .position_independent = true, .unwind_tables = true
#define APPLE                                                                                                \
    .format = OBJECT_MACH_O, .position_independent = true, .unwind_tables = true, .frame_pointers = true

/* The first row that fits is taken. */
static const struct system systems[] = {
    {"x86_64-linux-gnu",
     "x86-64",
     {"x86_64-*linux", "x86_64-*linux-gnu", "x86_64-*linux-musl"},
     LINUX_64,
     .marks_branches = true},
    {"aarch64-linux-gnu",
     "aarch64",
     {"aarch64-*linux", "aarch64-*linux-gnu", "aarch64-*linux-musl"},
     LINUX_64,
     .marks_branches = true},
    {"riscv64-linux-gnu", "rv64gc", {"riscv64-*linux*", "riscv64gc-*linux*"}, LINUX_64},
    {"armv7-linux-gnueabihf",
     "armv7",
     {"arm-*linux-*eabihf", "armv7-*linux-*eabihf", "armv7[al]-*linux-*eabihf"},
     LINUX},
    {"x86_64-linux-android", "x86-64", {"x86_64-*linux-android*"}, LINUX_64, .marks_branches = true},
    {"aarch64-linux-android",
     "aarch64",
     {"aarch64-*linux-android*"},
     LINUX_64,
     .frame_pointers = true,
     .marks_branches = true},

    {"x86_64-pc-windows-msvc", "x86-64", {"x86_64-*windows-msvc*", "x86_64-*windows"}, WINDOWS},
    {"x86_64-w64-windows-gnu", "x86-64", {"x86_64-*windows-gnu*", "x86_64-*mingw32"}, WINDOWS},
    {"aarch64-pc-windows-msvc",
     "aarch64",
     {"aarch64-*windows-msvc*", "aarch64-*windows", "arm64-*windows-msvc*"},
     WINDOWS,
     .frame_pointers = true},

    {"x86_64-apple-macos",
     "x86-64",
     {"x86_64-apple-macos*", "x86_64-apple-darwin*"},
     "x86_64-apple-macos10.13",
     APPLE},
    {"arm64-apple-macos",
     "aarch64",
     {"arm64-apple-macos*", "arm64-apple-darwin*", "aarch64-apple-macos*", "aarch64-apple-darwin*"},
     "arm64-apple-macos11",
     APPLE},
    {"arm64-apple-ios-simulator",
     "aarch64",
     {"arm64-apple-ios*-simulator", "aarch64-apple-ios-sim"},
     "arm64-apple-ios14-simulator",
     APPLE},
    {"arm64-apple-ios",
     "aarch64",
     {"arm64-apple-ios*[0-9]", "aarch64-apple-ios"},
     "arm64-apple-ios12",
     APPLE},

    {"thumbv6m-none-eabi", "cortex-m0", .spellings = {"thumbv6m-*none-eabi"}},
    {"thumbv7m-none-eabi", "cortex-m3", .spellings = {"thumbv7m-*none-eabi"}},
    {"thumbv7em-none-eabi", "cortex-m4", .spellings = {"thumbv7em-*none-eabi"}},
    {"thumbv7em-none-eabihf", "cortex-m4f", .spellings = {"thumbv7em-*none-eabihf"}},
    {"thumbv8m.main-none-eabi", "cortex-m33", .spellings = {"thumbv8m.main-*none-eabi"}},
    {"thumbv8m.main-none-eabihf", "cortex-m33f", .spellings = {"thumbv8m.main-*none-eabihf"}},
    {"thumbv8.1m.main-none-eabi", "cortex-m33", {"thumbv8.1m.main-*none-eabi"}, .extended = "cortex-m55"},
    {"thumbv8.1m.main-none-eabihf", "cortex-m33f", .spellings = {"thumbv8.1m.main-*none-eabihf"}},
    {"riscv32-unknown-elf", "rv32imc",
     .spellings = {"riscv32-*elf", "riscv32imc-*none-elf", "riscv32imac-*none-elf"}},
    {"wasm32-unknown-unknown", "wasm-simd128", {"wasm32", "wasm32-*"}, .format = OBJECT_WASM},
};

const struct system *system_at(int index)
{
    return (size_t)index < sizeof systems / sizeof *systems ? &systems[index] : NULL;
}

static bool is_spelt(const struct system *system, const char *triple)
{
    for (int i = 0; i < SYSTEM_SPELLINGS && system->spellings[i]; i++)
        if (fnmatch(system->spellings[i], triple, 0) == 0)
            return true;
    return strcmp(system->triple, triple) == 0;
}

const struct system *system_find(const char *triple)
{
    for (int i = 0; system_at(i); i++)
        if (is_spelt(&systems[i], triple))
            return &systems[i];
    return NULL;
}

const struct system *system_of(const struct target *cpu)
{
    return cpu->triple ? system_find(cpu->triple) : NULL;
}

bool system_has_cpu(const struct system *system, const struct target *cpu)
{
    return system_of(cpu) == system || system_of(cpu) == system_of(target_find(system->baseline)) ||
           (system->extended && strcmp(system->extended, cpu->name) == 0);
}
