/* A problem is a checked spec in canonical form: defaults filled in, pads explicit, output sizes known. */
#ifndef POOLC_PROBLEM_H
#define POOLC_PROBLEM_H

#include "problem/error.h"

#define MAX_ELEMENTS ((int64_t)1 << 40)
enum { MAX_TAP_INDICES = 256, MOST_AXES = POOLC_MAX_RANK + 2 /* of a tensor */ };

enum { AXIS_D, AXIS_H, AXIS_W, AXIS_COUNT };

/* How the windows of an open axis follow from its size. */
enum axis_rule { RULE_FLOOR, RULE_CEIL, RULE_SAME_UPPER, RULE_SAME_LOWER, RULE_GLOBAL, RULE_ADAPTIVE };

/* Window `o` has taps at o*stride - before + j*dilation, for j below kernel. What cannot matter has one
 * value: a single tap has dilation 1, a single window has a stride that steps past the axis, and `after` goes
 * no further than the last window. */
struct axis {
    int64_t size, out;
    int64_t kernel, stride, dilation;
    int64_t before, after; /* as the divisor counts them: ceil_mode may reach beyond `after` */
    bool adaptive;         /* `out` does not divide `size`; the five members above are then 1, 1, 1, 0, 0 */

    /* An open axis has a bit for each entry of the input's shape that is a factor of its size. The numbers
     * above are then the largest that any size gives. */
    uint8_t open;
    uint8_t rule; /* enum axis_rule */

    /* The generator counts pads that a border fills as part of `size`, and keeps their lengths here. */
    int64_t filled_before, filled_after;
};

/* From a window's first tap to its last, both included. */
static inline int64_t axis_extent(const struct axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

struct problem {
    enum poolc_op op;
    enum poolc_pass pass;
    enum poolc_dtype dtype;
    enum poolc_layout layout;
    enum poolc_indices indices;

    /* With a border, the taps in [-before, size + after) are valid, and a window may have no tap in the
     * input. What ceil_mode adds beyond is never valid. It is none where it would change no result. */
    enum poolc_border border;
    int rank;
    struct axis axes[AXIS_COUNT]; /* the last `rank` are the spec's; those before them have size 1 */
    int64_t channels;
    uint8_t open, open_channels;    /* as in an axis: all open entries, and that of the channels */
    int64_t x_channels, y_channels; /* at least `channels` */
    bool include_pad;               /* true only where padding, or a border, adds to some window's divisor */
    int64_t divisor;                /* 0: none */
    double p;                       /* 2 unless the op is lp; may be Inf */
    bool divides;                   /* each window's sum by its divisor: avg, and lp with `mean` */
    bool nan_unspecified, nan_skip;
    double clamp_low, clamp_high; /* values of the dtype; -Inf and Inf where there is no bound */
    int64_t least, most; /* the same for an integer dtype, exactly; its own ends where there is no bound */
    double x_scale, y_scale;
    int x_zero, y_zero;
    enum poolc_rounding rounding;
    struct poolc_spec spec; /* as it was given; read it only for a key that has no member above */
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

/* Takes the same time whatever the sizes. A refusal's message begins with the key in double quotes. */
enum poolc_status problem_from_spec(const struct poolc_spec *spec, struct problem *problem,
                                    struct poolc_error *error);

/* The fixed problem that `problem` is for an input of this shape, which is in memory order with the batch
 * first. Refuses a shape that contradicts a fixed entry, or that a fixed spec would be refused for. */
enum poolc_status problem_bind(const struct problem *problem, const int64_t *input, struct problem *fixed,
                               struct poolc_error *error);

/* Where a spatial axis, or AXIS_COUNT for the channels, stands in the input's shape. */
int problem_entry(const struct problem *problem, int axis);

/* The one spec that stands for all those that give this problem. */
struct poolc_spec problem_to_spec(const struct problem *problem);

/* Refuses a batch that takes a tensor past the limit on elements. */
enum poolc_status problem_check_batch(const struct problem *problem, int64_t batch,
                                      struct poolc_error *error);

/* The same for the batch of a spec, which may be POOLC_OPEN. Open sizes count as the least they can be. */
enum poolc_status problem_check_spec_batch(const struct problem *problem, int64_t batch,
                                           struct poolc_error *error);

void problem_key(const struct problem *problem, char key[POOLC_KEY_SIZE]);

/* Parses the key and checks the spec that it spells. */
enum poolc_status problem_from_key(const char *key, struct problem *problem, struct poolc_error *error);

/* Writes the problem as one line of a spec file. The batch may be POOLC_OPEN. */
enum { SPEC_JSON_SIZE = 768 };
void problem_json(const struct problem *problem, int64_t batch, char json[SPEC_JSON_SIZE]);

struct signature problem_signature(const struct problem *problem);

/* The elements in one channel of one sample, of y if `pooled` and else of x. */
int64_t problem_plane(const struct problem *problem, bool pooled);

/* The taps of a window, valid or not. An adaptive axis counts as one. */
int64_t problem_taps(const struct problem *problem);

bool problem_is_adaptive(const struct problem *problem);

/* Of two numbers that are not negative; INT64_MAX if the product is more. */
int64_t saturating_product(int64_t a, int64_t b);

/* Writes the shape in memory order, batch first, and returns its number of axes. An entry that depends on an
 * open size is POOLC_OPEN. */
int tensor_shape(const struct problem *problem, const struct tensor *tensor, int64_t batch,
                 int64_t shape[MOST_AXES]);

/* The same for x and for y, whether or not the pass has them. */
int input_shape(const struct problem *problem, int64_t batch, int64_t shape[MOST_AXES]);
int pooled_shape(const struct problem *problem, int64_t batch, int64_t shape[MOST_AXES]);

/* The elements from one sample of a tensor to the next. */
int64_t tensor_sample_pitch(const struct problem *problem, const struct tensor *tensor);

/* The tensor's own elements, without the gaps of a slice. */
int64_t tensor_elements(const struct problem *problem, const struct tensor *tensor, int64_t batch);

/* The bytes from the first element to the end of the last, gaps included. */
int64_t tensor_bytes(const struct problem *problem, const struct tensor *tensor, int64_t batch);

enum { DTYPE_COUNT = POOLC_U16 + 1 };
enum { DTYPE_FLOAT = 1, DTYPE_AVERAGED = 2 };

/* By enum poolc_dtype. */
extern const struct dtype_facts {
    char name[5], long_name[9]; /* a spec file may use either */
    char c_type[9];
    char numpy_code[3]; /* as in a .npy header, without the byte order */
    int size;
    int digits; /* enough significant ones to tell any two values apart */
    int flags;
    double lowest, highest; /* of the finite values */
} dtypes[DTYPE_COUNT];

int dtype_size(enum poolc_dtype dtype);
bool dtype_is_float(enum poolc_dtype dtype);
bool dtype_is_half(enum poolc_dtype dtype);
const char *dtype_name(enum poolc_dtype dtype);

/* The ends of an integer dtype, exactly. */
int64_t dtype_least(enum poolc_dtype dtype);
int64_t dtype_most(enum poolc_dtype dtype);

/* The value of a floating-point dtype that is nearest to `value`, ties to even. */
double dtype_round(enum poolc_dtype dtype, double value);

/* The bits of the f16 or bf16 value nearest to `value`, ties to even. */
uint16_t half_from_double(enum poolc_dtype dtype, double value);
double half_to_double(enum poolc_dtype dtype, uint16_t bits);

/* Max and min: the result is one of the taps, the winner, which indices can name. */
static inline bool op_has_winner(enum poolc_op op)
{
    return op == POOLC_MAX || op == POOLC_MIN;
}

/* Those, and lp with an infinite p, whose winner is the tap of the largest magnitude. */
bool problem_has_winners(const struct problem *problem);

extern const char *const op_names[], *const pass_names[];
const char *layout_name(enum poolc_layout layout, int rank);

/* Far above any real struct, and low enough to catch a size that was never set. */
enum { MAX_STRUCT_SIZE = 4096 };

/* Copies a struct that begins with its size into `own`, as this release defines it. Members that an older
 * caller lacks become zero; those of a newer caller must be zero. `name` is the struct's, for messages. */
enum poolc_status struct_import(void *own, size_t own_size, const void *callers, const char *name,
                                struct poolc_error *error);

/* The reverse, which fails if the caller's struct is too old for a member that is set. */
enum poolc_status struct_export(void *callers, const void *own, size_t own_size, const char *name,
                                struct poolc_error *error);

#endif
