/* poolc: pooling kernels. Describe a layer, find its kernel once, then run it on any batch, and at any size
 * that the layer leaves open.
 *
 * A struct that begins with `struct_size` may grow in later releases: set that member to the struct's
 * sizeof and leave what you do not need at zero, which is always the default. Functions that can fail take
 * an optional `error`; none prints or exits. */
#ifndef POOLC_H
#define POOLC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(POOLC_EXPORTS)
#define POOLC_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define POOLC_API __attribute__((visibility("default")))
#else
#define POOLC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

POOLC_API const char *poolc_version(void);

/* Errors */

enum poolc_status {
    POOLC_OK,
    POOLC_REFUSED,      /* the spec, or a shape given for it, breaks a rule; `key` names the culprit */
    POOLC_BAD_ARGUMENT, /* a null pointer, a wrong struct_size, a batch out of range */
    POOLC_NO_MEMORY,
    POOLC_UNAVAILABLE, /* something that the request needs is not installed or not built in */
    POOLC_FAILED       /* the compiler, the system or the device reported a fault */
};

struct poolc_error {
    int32_t status; /* enum poolc_status */
    char key[28];   /* the spec key at fault, or empty */
    char message[992];
};

/* Specs */

enum { POOLC_MAX_RANK = 3, POOLC_MAX_TENSORS = 3, POOLC_KEY_SIZE = 512 };

enum poolc_op { POOLC_MAX, POOLC_AVG, POOLC_LP, POOLC_MIN };
enum poolc_pass { POOLC_FORWARD, POOLC_BACKWARD, POOLC_UNPOOL };
enum poolc_dtype {
    POOLC_F32,
    POOLC_F64,
    POOLC_F16,
    POOLC_BF16,
    POOLC_I8,
    POOLC_U8,
    POOLC_I32,
    POOLC_I64,
    POOLC_I16,
    POOLC_U16
};
enum poolc_layout { POOLC_CHANNELS_FIRST, POOLC_CHANNELS_LAST };
enum poolc_pad_mode { POOLC_PAD_EXPLICIT, POOLC_PAD_SAME_UPPER, POOLC_PAD_SAME_LOWER, POOLC_PAD_VALID };
enum poolc_indices { POOLC_NO_INDICES, POOLC_INDICES_I64, POOLC_INDICES_I32, POOLC_INDICES_TAP };
enum poolc_rounding { POOLC_ROUND_EVEN, POOLC_ROUND_TFLITE };

/* What fills the pads, as in the modes of numpy.pad. Without a border they hold nothing. */
enum poolc_border {
    POOLC_BORDER_NONE,
    POOLC_BORDER_EDGE,
    POOLC_BORDER_REFLECT,
    POOLC_BORDER_SYMMETRIC,
    POOLC_BORDER_WRAP
};

/* In place of `channels` or of a `size`: that size is open, and is given with each run. */
#define POOLC_OPEN INT32_MIN

/* One layer, without its batch size. Arrays hold one entry per spatial axis, outermost first. */
struct poolc_spec {
    uint32_t struct_size;
    int32_t op;       /* enum poolc_op */
    int32_t pass;     /* enum poolc_pass */
    int32_t dtype;    /* enum poolc_dtype */
    int32_t layout;   /* enum poolc_layout */
    int32_t rank;     /* spatial axes: 1, 2 or 3 */
    int32_t pad_mode; /* enum poolc_pad_mode */
    int32_t indices;  /* enum poolc_indices; unpool defaults to POOLC_INDICES_I64 */
    int32_t channels;
    int32_t size[POOLC_MAX_RANK]; /* of the forward input x */
    int32_t kernel[POOLC_MAX_RANK];
    int32_t stride[POOLC_MAX_RANK];   /* 0: the kernel */
    int32_t dilation[POOLC_MAX_RANK]; /* 0: 1 */
    int32_t pad_before[POOLC_MAX_RANK];
    int32_t pad_after[POOLC_MAX_RANK];
    int32_t adaptive[POOLC_MAX_RANK]; /* output sizes, in place of the five above */
    int32_t divisor;
    int32_t x_channels, y_channels; /* of the buffers that x and y are slices of */
    int32_t x_zero, y_zero;
    int32_t rounding; /* enum poolc_rounding */
    bool global;
    bool ceil_mode;
    bool exclude_pad; /* include_pad: false */
    bool nan_unspecified;
    bool has_clamp_low, has_clamp_high;
    bool reserved[2];
    double clamp_low, clamp_high;
    double p;                /* 0: 2; may be INFINITY */
    double x_scale, y_scale; /* 0: 1 */
    int64_t clamp_low_i64,
        clamp_high_i64; /* for POOLC_I64, whose values a double may not hold: added to the bounds */
    int32_t border;     /* enum poolc_border */
    bool nan_skip;
    bool mean;
    bool spare[2];
};

/* Checks `spec` and writes its shape key: one line that is equal for specs that mean the same. */
POOLC_API enum poolc_status poolc_format_key(const struct poolc_spec *spec, char key[POOLC_KEY_SIZE],
                                             struct poolc_error *error);

/* Fills `spec`, whose struct_size the caller has set, from a shape key. Defaults may be left out. */
POOLC_API enum poolc_status poolc_parse_key(const char *key, struct poolc_spec *spec,
                                            struct poolc_error *error);

/* Runtimes */

struct poolc_runtime;
struct poolc_kernel;

enum poolc_cache_mode { POOLC_CACHE_DEFAULT, POOLC_CACHE_READ_ONLY, POOLC_CACHE_OFF, POOLC_CACHE_READ_WRITE };

/* A member left at zero is taken from the environment variable named beside it, if that is set. */
struct poolc_options {
    uint32_t struct_size;
    int32_t cache_mode;    /* enum poolc_cache_mode; $POOLC_CACHE, else read and write */
    const char *cache_dir; /* $POOLC_CACHE_DIR, else $XDG_CACHE_HOME/poolc, else ~/.cache/poolc */
    const char *cpu;       /* the most that kernels may assume; $POOLC_CPU, else this machine's */
    const char *generator; /* its library's path, or "none"; $POOLC_GENERATOR, else near the runtime */
    const char *spec_log;  /* a spec file that gains each new shape; $POOLC_SPEC_LOG */
    int64_t cache_limit;   /* bytes on disk; $POOLC_CACHE_LIMIT, else 256 MiB */
};

/* Runtimes share nothing but the disk cache. `options` may be NULL. */
POOLC_API struct poolc_runtime *poolc_open(const struct poolc_options *options, struct poolc_error *error);

/* Frees the runtime and all its kernels. No other thread may be using them. */
POOLC_API void poolc_close(struct poolc_runtime *runtime);

/* What `poolc compile` writes beside its functions, as STEM_table. Its layout belongs to the compiler. */
struct poolc_table;

/* Offers the table's kernels to later finds. One with open sizes also serves every spec that it matches and
 * that has no kernel of its own in a table. The table must outlive the runtime. */
POOLC_API enum poolc_status poolc_register(struct poolc_runtime *runtime, const struct poolc_table *table,
                                           struct poolc_error *error);

/* Finds the CPU kernel for `spec`: in memory, among registered tables, in the disk cache, else by compiling.
 *
 * Any thread may call this, and specs that mean the same get the same kernel, valid until the runtime is
 * closed. A damaged or read-only cache costs time and is never an error. Returns NULL on failure. */
POOLC_API const struct poolc_kernel *poolc_find(struct poolc_runtime *runtime, const struct poolc_spec *spec,
                                                struct poolc_error *error);

/* The same from a shape key, for callers that would rather not mirror a struct. */
POOLC_API const struct poolc_kernel *poolc_find_key(struct poolc_runtime *runtime, const char *key,
                                                    struct poolc_error *error);

enum { POOLC_CURRENT_DEVICE = -1 };

/* Finds the kernel for a CUDA device: in memory, in the disk cache, else by compiling with NVRTC.
 *
 * The kernel belongs to the calling thread's current context if that is on `device`, and else to the device's
 * primary context. POOLC_CURRENT_DEVICE stands for any current context, and without one for device 0. A
 * context that the caller made must outlive the runtime, and kernels must have finished before that is
 * closed. */
POOLC_API const struct poolc_kernel *poolc_find_cuda(struct poolc_runtime *runtime,
                                                     const struct poolc_spec *spec, int device,
                                                     struct poolc_error *error);
POOLC_API const struct poolc_kernel *poolc_find_cuda_key(struct poolc_runtime *runtime, const char *key,
                                                         int device, struct poolc_error *error);

/* A find that returns a kernel from memory counts nothing, so that threads share no counter there. */
enum poolc_counter {
    POOLC_KERNELS,            /* in memory */
    POOLC_TABLE_HITS,         /* taken from registered tables */
    POOLC_CACHE_HITS,         /* loaded from the disk cache */
    POOLC_CACHE_MISSES,       /* not in the cache for this very CPU and schedule */
    POOLC_COMPILES,           /* made by the generator */
    POOLC_CACHE_WRITE_FAULTS, /* made, but a cache that should be writable did not take them */
};

/* Counts kernels since the runtime was opened. Returns -1 for a counter that this release lacks. */
POOLC_API int64_t poolc_count(const struct poolc_runtime *runtime, enum poolc_counter counter);

/* Kernels. Given no kernel, no such tensor or a batch out of range, these queries return NULL or -1. */

POOLC_API const char *poolc_kernel_key(const struct poolc_kernel *kernel);

/* A kernel's tensors are numbered from 0: its inputs, then its outputs. */
POOLC_API int poolc_input_count(const struct poolc_kernel *kernel);
POOLC_API int poolc_output_count(const struct poolc_kernel *kernel);
POOLC_API const char *poolc_tensor_name(const struct poolc_kernel *kernel, int tensor);
POOLC_API int poolc_tensor_dtype(const struct poolc_kernel *kernel, int tensor); /* an enum poolc_dtype */

/* Writes the tensor's shape in memory order, batch first, and returns its number of axes. This and the next
 * return -1 for a kernel with an open size, which needs poolc_sized_shape. */
POOLC_API int poolc_tensor_shape(const struct poolc_kernel *kernel, int tensor, int64_t batch,
                                 int64_t shape[POOLC_MAX_RANK + 2]);

/* The bytes from the tensor's first element to the end of its last. */
POOLC_API int64_t poolc_tensor_bytes(const struct poolc_kernel *kernel, int tensor, int64_t batch);

/* Writes the tensor's shape for a run whose x has the shape `input`. Both are in memory order, batch first,
 * and have rank + 2 entries. Refuses the shapes that poolc_run_sized does. */
POOLC_API enum poolc_status poolc_sized_shape(const struct poolc_kernel *kernel, int tensor,
                                              const int64_t *input, int64_t shape[POOLC_MAX_RANK + 2],
                                              struct poolc_error *error);

/* Must call `task(task_data, i)` once for each i in [0, count), on any threads, and return when all have. */
typedef void poolc_parallel_for(void *context, int64_t count, void (*task)(void *task_data, int64_t i),
                                void *task_data);

struct poolc_run_options {
    uint32_t struct_size;
    int32_t threads;                  /* at most this many; 0: one */
    poolc_parallel_for *parallel_for; /* NULL: OpenMP, or one thread after a fork */
    void *parallel_context;
    void
        *stream; /* a CUDA kernel takes only this: a CUstream or cudaStream_t; NULL: the legacy default one */
};

/* Runs the kernel on `batch` samples, which may be none. `options` may be NULL.
 *
 * Never allocates, locks or compiles, and gives the same bits for every number of threads. A CUDA kernel
 * takes device pointers, is queued on the stream and not waited for, and can be captured in a graph. */
POOLC_API enum poolc_status poolc_run(const struct poolc_kernel *kernel, int64_t batch,
                                      const void *const *inputs, void *const *outputs,
                                      const struct poolc_run_options *options, struct poolc_error *error);

/* The same for any kernel, and the only way to run one with an open size. `input` is the whole shape of the
 * forward input x, whatever the pass, in memory order and batch first.
 *
 * A shape that contradicts a fixed size, or that a spec would be refused for, gives POOLC_REFUSED, and no
 * tensor is touched. */
POOLC_API enum poolc_status poolc_run_sized(const struct poolc_kernel *kernel, const int64_t *input,
                                            const void *const *inputs, void *const *outputs,
                                            const struct poolc_run_options *options,
                                            struct poolc_error *error);

#ifdef __cplusplus
}
#endif

#endif
