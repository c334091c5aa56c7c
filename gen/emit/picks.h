/* The lanes of a shuffle that may hold anything. */
#ifndef POOLC_EMIT_PICKS_H
#define POOLC_EMIT_PICKS_H

/* Replaces each -1 among `count` picks from two vectors of `width` lanes by a real lane.
 *
 * To LLVM and Clang an unpicked lane is poison, which spreads through bit masks, bitcasts and reductions.
 * The lanes chosen continue the steps of those before, so that slides, zips and the like are still known. */
void settle_picks(int *picks, int count, int width);

#endif
