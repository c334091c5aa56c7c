/* From a nest and a GPU schedule to the kernel that a block of threads runs. */
#ifndef POOLC_GPU_LOWER_H
#define POOLC_GPU_LOWER_H

#include "gen/gpu/schedule.h"
#include "gen/lower/reduction.h"

struct gpu_plan {
    struct nest nest;
    struct gpu_schedule schedule;
    bool aligned; /* every tensor begins on a multiple of WIDEST_ACCESS bytes */
};

/* A build function for ir_build, whose context is a struct gpu_plan. */
void gpu_lower_plan(struct ir *ir, const void *context);

/* For the methods */

/* A box, and the most that it can measure. Along a side of ANY_SIZE, that is known only at run time. */
enum { ANY_SIZE = 0 };
struct region {
    struct box box;
    int64_t size[SIDE_COUNT];
};

struct region whole_sample(const struct stage *stage);

/* How the tiles of a region are numbered, if not in the order of memory. */
struct tile_order {
    int across;           /* as in a gpu_schedule */
    bool strips_apart;    /* strips along W differ in their code, so a warp should have only one of them */
    bool even_rows_first; /* of each such strip */
};

/* Finds the tile of one thread from its number, and returns how often the region's tiles go into that. */
struct ir_node *locate_tile(const struct stage *stage, const struct region *region, struct tile_order order,
                            struct ir_node *number, struct box *tile);

/* The number of tiles in a region. */
struct ir_node *count_tiles(const struct stage *stage, const struct region *region);

/* Whether that tile lies in the region's box, and no lower number has it. */
struct ir_node *tile_is_wanted(const struct stage *stage, const struct region *region, struct ir_node *number,
                               const struct box *tile);

/* Opens a loop in which the threads of a block take a region's tiles in turn, and returns this thread's. */
struct box begin_tiles_of_thread(const struct stage *stage, const struct region *region,
                                 struct tile_order order, int threads);
void end_tiles_of_thread(struct ir *ir);

/* Has the threads of a block compute a region, tile by tile. */
void share_region(const struct stage *stage, const struct region *region, struct tile_order order,
                  int threads);

/* The same with a team for each tile. */
void share_among_teams(const struct stage *stage, const struct region *region,
                       const struct gpu_schedule *schedule);

const struct ir_buffer *add_shared(struct ir *ir, const char *name, enum ir_scalar scalar, int64_t elements);

/* Makes `view` a dense array in shared memory that holds a region. */
void hold_region(struct ir *ir, struct view *view, const char *name, enum ir_scalar scalar,
                 const struct region *region);

/* The stage's reduction for a method with barriers, where a second try would need the whole block to agree on
 * it. */
const struct reduction *without_second_try(const struct stage *stage);

/* A block that computes a box. */
struct block {
    struct stage *stage;
    int threads;
    struct units boxes;
    struct region outputs, sources;
};

void lower_sweep(const struct block *block);
void lower_team(struct stage *stage, const struct gpu_schedule *schedule);
void lower_staged(struct stage *stage, const struct gpu_schedule *schedule);

#endif
