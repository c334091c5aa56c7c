#include "verify/window.h"

#include <stdlib.h>
#include <sys/param.h>

/* A window along one axis: tap j lies at start + j * dilation, and is valid for j in [first, end). */
struct span {
    int64_t start, first, end;
    int64_t padded; /* the taps that include_pad counts */
};

static int64_t taps_below(const struct axis *axis, int64_t start, int64_t limit)
{
    return limit <= start ? 0 : MIN(axis->kernel, (limit - start + axis->dilation - 1) / axis->dilation);
}

static struct span span_of(const struct axis *axis, enum poolc_border border, int64_t output)
{
    if (axis->adaptive) {
        int64_t start = output * axis->size / axis->out;
        int64_t count = ((output + 1) * axis->size + axis->out - 1) / axis->out - start;
        return (struct span){start, 0, count, count};
    }
    int64_t start = output * axis->stride - axis->before;
    int64_t padded = taps_below(axis, start, axis->size + axis->after);
    if (border)
        return (struct span){start, 0, padded, padded};
    return (struct span){start, taps_below(axis, start, 0), taps_below(axis, start, axis->size), padded};
}

/* The element that a valid tap reads. */
static int64_t element_of(const struct axis *axis, enum poolc_border border, struct span span, int64_t tap)
{
    int64_t position = span.start + tap * axis->dilation, size = axis->size;
    if (border == POOLC_BORDER_NONE || border == POOLC_BORDER_EDGE || size == 1)
        return MIN(MAX(position, 0), size - 1);
    int64_t period = border == POOLC_BORDER_WRAP      ? size
                     : border == POOLC_BORDER_REFLECT ? 2 * size - 2
                                                      : 2 * size;
    position = (position % period + period) % period;
    return position < size ? position : period - position - (border == POOLC_BORDER_SYMMETRIC);
}

int64_t window_most_taps(const struct problem *problem)
{
    int64_t taps = 1;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++) {
        int64_t most = 1;
        for (int64_t output = 0; output < axis->out; output++) {
            struct span span = span_of(axis, problem->border, output);
            most = MAX(most, span.end - span.first);
        }
        taps *= most;
    }
    return taps;
}

struct window window_create(const struct problem *problem)
{
    return (struct window){.taps = calloc(window_most_taps(problem), sizeof(struct tap))};
}

void window_find(const struct problem *problem, int64_t output, struct window *window)
{
    const struct axis *d = &problem->axes[AXIS_D], *h = &problem->axes[AXIS_H], *w = &problem->axes[AXIS_W];
    enum poolc_border border = problem->border;
    struct span slices = span_of(d, border, output / w->out / h->out);
    struct span rows = span_of(h, border, output / w->out % h->out);
    struct span columns = span_of(w, border, output % w->out);

    window->count = 0;
    for (int64_t i = slices.first; i < slices.end; i++) {
        for (int64_t j = rows.first; j < rows.end; j++) {
            int64_t row = element_of(d, border, slices, i) * h->size + element_of(h, border, rows, j);
            for (int64_t k = columns.first; k < columns.end; k++)
                window->taps[window->count++] = (struct tap){
                    .offset = row * w->size + element_of(w, border, columns, k),
                    .place = (i * h->kernel + j) * w->kernel + k,
                };
        }
    }
    if (problem->divisor)
        window->divisor = problem->divisor;
    else
        window->divisor = problem->include_pad ? slices.padded * rows.padded * columns.padded : window->count;
}
