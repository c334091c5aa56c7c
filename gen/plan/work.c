#include "gen/plan/work.h"

#include "gen/plan/integer.h"
#include "gen/plan/misses.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLES = 24,
    SHORT_BLOCK = 300, /* instructions */
    LATENCY = 3,       /* of an operation, in cycles */
    ISSUED = 2,        /* operations in a cycle */
    SUBVECTOR_BYTES = 16,
};

/* What is noted of each node. */
struct note {
    double times; /* a loop or a branch: how often its body runs for a unit */
    int last_use; /* the id of its last user in its own block, or INT32_MAX if a later block or turn needs it
                   */
    int dying;    /* values whose last use is this node */
    int depth;    /* operations on the longest way from a variable to here; 0 if there is none */
    const struct ir_block *borrower; /* the last inner block that used it */
};

struct counter {
    const struct ir_kernel *kernel;
    const struct target *target;
    struct note *notes;
    bool *touches_tensors;
    double tensor_loads, tensor_stores;
    struct work work; /* for one unit */
};

static int bytes_of(struct ir_type type)
{
    return type.lanes * ir_scalar_size(type.scalar);
}

static bool visit(struct dry_run *run, const struct ir_node *node, double times)
{
    struct counter *counter = run->context;
    double *counts = counter->work.counts;
    times /= SAMPLES;
    counter->notes[node->id].times += times;
    if (!node->buffer || node->op == IR_PREFETCH)
        return true;
    int64_t offset = node->a->op == IR_CONSTANT ? ir_lane_int(node->a, 0) : run->values[node->a->id];
    int64_t size = ir_scalar_size(node->buffer->scalar), line = CACHE_LINE / size;
    if (offset == DRY_UNKNOWN)
        counts[WORK_FOLLOWED] += times;
    else if (modulo(offset, line) + node->count > line)
        counts[node->op == IR_LOAD ? WORK_STRADDLING_LOADS : WORK_STRADDLING_STORES] += times;
    else if (node->count * size > SUBVECTOR_BYTES && modulo(offset, node->count))
        counts[node->op == IR_LOAD ? WORK_MISALIGNED_LOADS : WORK_MISALIGNED_STORES] += times;
    if (offset != DRY_UNKNOWN && node->buffer->kind != IR_SCRATCH)
        *(node->op == IR_LOAD ? &counter->tensor_loads : &counter->tensor_stores) += times;
    return true;
}

static bool is_in_vector_register(const struct counter *counter, const struct ir_node *node)
{
    return !ir_is_statement(node) && (node->type.lanes > 1 || ir_is_float(node->type.scalar)) &&
           !(node->type.mask && counter->target->mask_registers);
}

/* Whether one instruction of x86 without AVX-512 does the shuffle: one of a single vector of words, of whole
 * subvectors, or within each subvector. There two vectors of narrower lanes can only slide. */
static bool is_simple_shuffle(const struct ir_node *node)
{
    int size = ir_scalar_size(node->type.scalar), width = SUBVECTOR_BYTES / size, lanes = node->a->type.lanes;
    bool within = true, whole = true, slides = true;
    int slide = -1;
    for (int lane = 0; lane < node->type.lanes; lane++) {
        int pick = node->picks[lane];
        if (pick < 0)
            continue;
        int distance = (int)modulo(pick - lane, width);
        within = within && pick % lanes / width == lane / width;
        whole = whole && distance == 0;
        slides = slides && (slide < 0 || distance == slide);
        slide = distance;
    }
    return whole || (node->a == node->b ? within || size >= 4 : within && (slides || size >= 4));
}

/* Returns WORK_KINDS for a node that costs nothing itself. */
static enum work_kind kind_of(const struct counter *counter, const struct ir_node *node)
{
    const struct target *target = counter->target;
    switch (node->op) {
    case IR_LOAD:
        return WORK_LOADS;
    case IR_STORE:
        return WORK_STORES;
    case IR_PREFETCH:
        return WORK_PREFETCHES;
    case IR_LOOP:
        return WORK_LOOPS;
    case IR_IF:
        return WORK_BRANCHES;
    case IR_SET:
        return node->a->op == IR_GET ? WORK_MOVES : WORK_KINDS;
    case IR_GET:
    case IR_BITCAST:
    case IR_COMMENT:
    case IR_FENCE:
        return WORK_KINDS;
    case IR_SPLAT:
    case IR_CONVERT:
        return node->type.lanes > 1 ? WORK_SHUFFLES : WORK_INDICES;
    case IR_SHUFFLE: {
        bool cheap = ir_scalar_size(node->type.scalar) < 4 ? target->byte_permutes : target->cheap_permutes;
        return cheap || is_simple_shuffle(node) ? WORK_SHUFFLES : WORK_SLOW_SHUFFLES;
    }
    default:
        break;
    }
    if (node->op == IR_SQRT || (node->op == IR_DIV && node->b->op != IR_CONSTANT))
        return WORK_DIVISIONS;
    if (node->op == IR_SELECT && node->a->op == IR_CONSTANT)
        return WORK_BLENDS;
    if (node->type.lanes > 1 || ir_is_float(node->type.scalar))
        return WORK_ARITHMETIC;
    /* A displacement is part of its access. */
    return node->op == IR_ADD && node->b->op == IR_CONSTANT ? WORK_KINDS : WORK_INDICES;
}

/* Notes where the block's values die, and returns the registers that are taken throughout: by its variables,
 * and by half the values from outside, since those can be read from memory. */
static double note_uses(struct counter *counter, const struct ir_block *block)
{
    double taken = 0;
    for (const struct ir_node *node = block->first; node; node = node->next) {
        const struct ir_node *operands[] = {node->a, node->b, node->c};
        for (int i = 0; i < 3; i++) {
            if (!operands[i] || !is_in_vector_register(counter, operands[i]))
                continue;
            struct note *note = &counter->notes[operands[i]->id];
            if (operands[i]->block == block)
                note->last_use = node->id;
            else if (note->borrower != block)
                taken += 0.5, note->borrower = block;
        }
    }
    for (const struct ir_node *node = block->first; node; node = node->next)
        if (counter->notes[node->id].last_use)
            counter->notes[counter->notes[node->id].last_use].dying++;
    return taken;
}

/* Values that are made while more are live than there are registers. */
static double spills_of(struct counter *counter, const struct ir_block *block)
{
    double live = note_uses(counter, block), spills = 0;
    for (const struct ir_node *node = block->first; node; node = node->next) {
        const struct note *note = &counter->notes[node->id];
        live += (note->last_use != 0) - note->dying;
        if (note->last_use && live > counter->target->vector_registers)
            spills += 1 - counter->target->vector_registers / (2 * live - counter->target->vector_registers);
    }
    return spills;
}

/* The cycles from reading a variable to setting one. */
static int carried_latency(struct counter *counter, const struct ir_block *block)
{
    int longest = 0;
    for (const struct ir_node *node = block->first; node; node = node->next) {
        const struct ir_node *operands[] = {node->a, node->b, node->c};
        int depth = 0;
        for (int i = 0; i < 3; i++)
            if (operands[i] && operands[i]->block == block)
                depth = (int)larger(depth, counter->notes[operands[i]->id].depth);
        if (node->op == IR_SET)
            longest = (int)larger(longest, depth - 1);
        else if (is_in_vector_register(counter, node))
            counter->notes[node->id].depth = node->op == IR_GET ? 1 : depth + (depth > 0);
    }
    return longest * LATENCY;
}

/* Adds the work of a block that runs `times` times, and returns whether it touches a tensor. */
static bool count_block(struct counter *counter, const struct ir_block *block, double times, bool loops)
{
    double *counts = counter->work.counts;
    double instructions = 0;
    int accesses = 0, variables = 0;
    bool touches_tensors = false, innermost = true;
    for (const struct ir_node *node = block->first; node; node = node->next) {
        variables += node->op == IR_SET && is_in_vector_register(counter, node->a);
        enum work_kind kind = kind_of(counter, node);
        if (kind == WORK_KINDS)
            continue;
        instructions++;
        accesses += kind == WORK_LOADS || kind == WORK_STORES;
        counts[kind] += times;
        counts[WORK_WIDE] += bytes_of(node->type) == CACHE_LINE && kind != WORK_MOVES ? times : 0;
        counts[WORK_RAGGED] +=
            node->count && (node->count < node->type.lanes || ir_access_mask(node)) ? times : 0;
        if (node->body)
            counter->touches_tensors[node->id] =
                count_block(counter, node->body, counter->notes[node->id].times, node->op == IR_LOOP);
        innermost = innermost && node->op != IR_LOOP;
        touches_tensors = touches_tensors || counter->touches_tensors[node->id] ||
                          (node->buffer && node->buffer->kind != IR_SCRATCH);
    }
    double spills = spills_of(counter, block);
    counter->work.code += instructions + spills;
    counter->work.most_accesses = (int)larger(counter->work.most_accesses, accesses);
    counts[WORK_SPILLS] += times * spills;
    counts[WORK_TURNS] += loops ? times : 0;
    counts[WORK_LONG_CODE] += times * instructions * log2(fmax(instructions / SHORT_BLOCK, 1));
    counts[WORK_APART] += touches_tensors ? 0 : times * instructions;
    if (loops && innermost) {
        counts[WORK_STALLS] += times * fmax(carried_latency(counter, block) - instructions / ISSUED, 0);
        counts[WORK_SPILLED_VARIABLES] += times * fmax(variables - counter->target->vector_registers, 0);
    }
    return touches_tensors;
}

static bool count_misses(struct counter *counter, struct dry_run run, int64_t bytes)
{
    const struct target *target = counter->target;
    struct miss_rates loads = {0}, stores = {0};
    if (target->first_cache_kib && !simulate_misses(run, target, counter->touches_tensors, &loads, &stores))
        return false;
    double *counts = counter->work.counts;
    counts[WORK_LINES] = counter->tensor_loads * loads.all + counter->tensor_stores * stores.all;
    counts[WORK_CROWDED_LINES] =
        counter->tensor_loads * loads.crowded + counter->tensor_stores * stores.crowded;
    counts[WORK_CONFLICTS] =
        counter->tensor_loads * loads.conflicts + counter->tensor_stores * stores.conflicts;
    counts[WORK_LOAD_JUMPS] = counter->tensor_loads * loads.jumps;
    counts[WORK_STORE_JUMPS] = counter->tensor_stores * stores.jumps;
    if (target->first_cache_kib && bytes > (int64_t)target->second_cache_kib * 1024) {
        counts[WORK_FAR_LINES] = (double)bytes / CACHE_LINE / (double)dry_runs_per_sample(counter->kernel);
        counts[WORK_FAR_LOAD_JUMPS] = counts[WORK_LOAD_JUMPS];
        counts[WORK_FAR_STORE_JUMPS] = counts[WORK_STORE_JUMPS];
        counts[WORK_FAR_CROWDED_LINES] = counts[WORK_CROWDED_LINES];
    }
    if (target->first_cache_kib && bytes > LAST_CACHE_BYTES) {
        counts[WORK_DISTANT_LOAD_JUMPS] = counts[WORK_LOAD_JUMPS];
        counts[WORK_DISTANT_STORE_JUMPS] = counts[WORK_STORE_JUMPS];
        counts[WORK_DISTANT_CROWDED_LINES] = counts[WORK_CROWDED_LINES];
    }
    return true;
}

bool count_work(const struct ir_kernel *kernel, const struct target *target, const int64_t *parameters,
                int64_t bytes, struct work *work)
{
    struct counter counter = {.kernel = kernel,
                              .target = target,
                              .notes = calloc(kernel->node_count, sizeof *counter.notes),
                              .touches_tensors = calloc(kernel->node_count, sizeof(bool))};
    int64_t *values = calloc(dry_run_values(kernel), sizeof *values);
    bool counted = counter.notes && counter.touches_tensors && values;
    if (counted) {
        struct dry_run run = {.kernel = kernel,
                              .parameters = parameters,
                              .values = values,
                              .visit = visit,
                              .context = &counter};
        for (int sample = 0; sample < SAMPLES; sample++)
            dry_run_sample(&run, sample, SAMPLES);
        count_block(&counter, &kernel->body, 0, false);
        counted = count_misses(&counter, run, bytes);
    }
    *work = counter.work;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        work->counts[kind] *= (double)dry_runs_per_sample(kernel);
    free(values);
    free(counter.touches_tensors);
    free(counter.notes);
    return counted;
}
