/* A problem is a checked spec in canonical form: defaults filled in, pads explicit, output sizes known. */
#ifndef POOLC_PROBLEM_H
#define POOLC_PROBLEM_H

#include "runtime/poolc.h"

enum { AXIS_D, AXIS_H, AXIS_W, AXIS_COUNT };

/* Window `o` has taps at o*stride - before + j*dilation, for j below kernel. */
struct axis {
    int64_t size, out;
    int64_t kernel, stride, dilation;
    int64_t before, after; /* as the divisor counts them: ceil_mode may reach beyond `after` */
    bool adaptive;         /* `out` does not divide `size`; the five members above are then 1, 1, 1, 0, 0 */
};

struct problem {
    enum poolc_op op;
    enum poolc_pass pass;
    enum poolc_dtype dtype;
    enum poolc_layout layout;
    enum poolc_indices indices;
    int rank;
    struct axis axes[AXIS_COUNT]; /* the last `rank` are the spec's; those before them have size 1 */
    int64_t channels;
    int64_t x_channels, y_channels; /* at least `channels` */
    bool include_pad;
    int64_t divisor; /* 0: none */
    double p;
    bool nan_unspecified;
    double clamp_low, clamp_high; /* values of the dtype; -Inf and Inf where there is no bound */
    double x_scale, y_scale;
    int x_zero, y_zero;
    enum poolc_rounding rounding;
};

/* One of a pass's inputs or outputs. */
struct tensor {
    const char *name; /* x, y, dx, dy or indices */
    enum poolc_dtype dtype;
    bool pooled;             /* has the axes' `out` sizes rather than their `size` */
    int64_t buffer_channels; /* above the problem's channels for a slice */
};

struct signature {
    int inputs, outputs;
    struct tensor tensors[POOLC_MAX_TENSORS]; /* inputs, then outputs */
};

enum poolc_status problem_from_spec(const struct poolc_spec *spec, struct problem *problem,
                                    struct poolc_error *error);

/* Refuses a batch that takes a tensor past the limit on elements. */
enum poolc_status problem_check_batch(const struct problem *problem, int64_t batch,
                                      struct poolc_error *error);

void problem_key(const struct problem *problem, char key[POOLC_KEY_SIZE]);

struct signature problem_signature(const struct problem *problem);

/* Writes the shape in memory order, batch first, and returns its number of axes. */
int tensor_shape(const struct problem *problem, const struct tensor *tensor, int64_t batch,
                 int64_t shape[POOLC_MAX_RANK + 2]);

/* The tensor's own elements, without the gaps of a slice. */
int64_t tensor_elements(const struct problem *problem, const struct tensor *tensor, int64_t batch);

/* The bytes from the first element to the end of the last, gaps included. */
int64_t tensor_bytes(const struct problem *problem, const struct tensor *tensor, int64_t batch);

int dtype_size(enum poolc_dtype dtype);
bool dtype_is_float(enum poolc_dtype dtype);
const char *dtype_name(enum poolc_dtype dtype);

/* The bits of the f16 or bf16 value nearest to `value`, ties to even. */
uint16_t half_from_double(enum poolc_dtype dtype, double value);
double half_to_double(enum poolc_dtype dtype, uint16_t bits);

/* Fills `error`, which may be NULL, and returns `status`. `key` may be NULL. */
__attribute__((format(printf, 4, 5))) enum poolc_status
error_set(struct poolc_error *error, enum poolc_status status, const char *key, const char *format, ...);

#endif
