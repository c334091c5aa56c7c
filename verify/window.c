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

static struct span span_of(const struct axis *axis, int64_t output)
{
    if (axis->adaptive) {
        int64_t start = output * axis->size / axis->out;
        int64_t count = ((output + 1) * axis->size + axis->out - 1) / axis->out - start;
        return (struct span){start, 0, count, count};
    }
    int64_t start = output * axis->stride - axis->before;
    return (struct span){start, taps_below(axis, start, 0), taps_below(axis, start, axis->size),
                         taps_below(axis, start, axis->size + axis->after)};
}

int64_t window_most_taps(const struct problem *problem)
{
    int64_t taps = 1;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++) {
        int64_t most = 1;
        for (int64_t output = 0; output < axis->out; output++) {
            struct span span = span_of(axis, output);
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
    struct span slices = span_of(d, output / w->out / h->out);
    struct span rows = span_of(h, output / w->out % h->out);
    struct span columns = span_of(w, output % w->out);

    window->count = 0;
    for (int64_t i = slices.first; i < slices.end; i++) {
        for (int64_t j = rows.first; j < rows.end; j++) {
            int64_t row = (slices.start + i * d->dilation) * h->size + rows.start + j * h->dilation;
            for (int64_t k = columns.first; k < columns.end; k++)
                window->taps[window->count++] = (struct tap){
                    .offset = row * w->size + columns.start + k * w->dilation,
                    .place = (i * h->kernel + j) * w->kernel + k,
                };
        }
    }
    if (problem->divisor)
        window->divisor = problem->divisor;
    else
        window->divisor = problem->include_pad ? slices.padded * rows.padded * columns.padded : window->count;
}
