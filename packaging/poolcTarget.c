/* poolcConfig.cmake compiles this with a project's toolchain, and finds in the result the flags that make
 * poolc compile for the same machine. There are none where no object of poolc's would suit it. */
#if defined(__ARM_PCS_VFP)
#define EABI "eabihf"
#else
#define EABI "eabi"
#endif

#if defined(__x86_64__) && !defined(__ILP32__) || defined(_M_X64) && !defined(_M_ARM64EC)
#define ARCH "x86_64"
#elif defined(__APPLE__) && defined(__arm64__) && defined(__LP64__) && !defined(__arm64e__)
#define ARCH "arm64"
#elif defined(__AARCH64EL__) && defined(__LP64__) || defined(_M_ARM64)
#define ARCH "aarch64"
#elif defined(__riscv_float_abi_double) && defined(__riscv_compressed) && defined(__linux__) &&              \
    defined(__LP64__)
#define ARCH "riscv64"
#endif

#if defined(__APPLE__)
#include <TargetConditionals.h>
#if TARGET_OS_OSX
#define SYSTEM "apple-macos"
#elif TARGET_OS_IOS && !TARGET_OS_MACCATALYST && !TARGET_OS_SIMULATOR
#define SYSTEM "apple-ios"
#elif TARGET_OS_IOS && TARGET_OS_SIMULATOR && TARGET_CPU_ARM64
#define SYSTEM "apple-ios-simulator"
#endif
#elif defined(__ANDROID__)
#define SYSTEM "linux-android"
#elif defined(__linux__)
#define SYSTEM "linux-gnu"
#elif defined(_MSC_VER)
#define SYSTEM "pc-windows-msvc"
#elif defined(__MINGW64__) && defined(__x86_64__)
#define SYSTEM "w64-windows-gnu"
#endif

#if defined(ARCH) && defined(SYSTEM)
#define TARGET ARCH "-" SYSTEM
#elif defined(__wasm32__) && defined(__wasm_simd128__)
#define TARGET "wasm32-unknown-unknown"
#elif defined(__riscv_float_abi_soft) && defined(__riscv_mul) && defined(__riscv_compressed) &&              \
    __riscv_xlen == 32 && !defined(__riscv_32e) && !defined(__linux__)
#define TARGET "riscv32-unknown-elf"
#elif !defined(__ARMEL__)
/* The rest is for little-endian 32-bit Arm. */
#elif defined(__linux__) && defined(__ARM_PCS_VFP) && __ARM_ARCH >= 7
#define TARGET "armv7-linux-gnueabihf"
#if defined(__ARM_NEON)
#define CPU "armv7-neon"
#endif
#elif __ARM_ARCH_PROFILE != 'M'
/* The rest is for Cortex-M. */
#elif __ARM_FEATURE_MVE == 3 && __ARM_FP & 8 /* Helium with floats, and an FPU with doubles */
#define TARGET "thumbv8.1m.main-none-" EABI
#define CPU "cortex-m55"
#elif __ARM_ARCH_ISA_THUMB == 1
#define TARGET "thumbv6m-none-eabi"
#elif __ARM_ARCH >= 8
#define TARGET "thumbv8m.main-none-" EABI
#elif defined(__ARM_FEATURE_DSP)
#define TARGET "thumbv7em-none-" EABI
#else
#define TARGET "thumbv7m-none-eabi"
#endif

extern const char poolc_flags[];
const char poolc_flags[] = "POOLC_FLAGS<"
#ifdef TARGET
                           "--target=" TARGET
#endif
#ifdef CPU
                           " --cpu=" CPU
#endif
                           ">";
