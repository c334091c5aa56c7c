/* Valid specs at the limits. */
#ifndef POOLC_TESTS_GEN_EXTREMES_H
#define POOLC_TESTS_GEN_EXTREMES_H

static const char *const extreme_keys[] = {
    "max f32 ncw channels=4 size=1000000 kernel=10000 stride=1",
    "avg u8 nhwc channels=3 size=2000,2000 kernel=100 stride=7 pad=50",
    "max backward f32 nwc channels=64 size=1000000 kernel=10000 stride=1",
    "lp backward f64 nchw channels=4 size=2000,2000 kernel=100 stride=1 p=2.5",
    "lp backward f64 ncdhw channels=8 size=12,12,12 kernel=4 stride=2 p=2.5",
    /* The cheapest schedule is too much code once it has its second try. */
    "lp f64 nchw channels=10 size=117947,56037 kernel=22663,120 stride=5,1 pad=167:15314,96:36 p=50",
    "max f16 nchw channels=4 size=500,500 kernel=3 stride=1 dilation=2147483647 pad=2147483647 indices=tap",
    "avg backward bf16 nwc channels=5 size=99 kernel=2147483647 stride=1 dilation=2147483647 pad=same_upper",
    "max f32 ncdhw channels=1024 size=1024,1024,1024 kernel=3 stride=2 pad=1 indices=i64",
    "max backward f32 ndhwc channels=1024 size=1024,1024,1024 kernel=3 stride=2 pad=1",
    "max backward f32 nchw channels=1 size=1048576,1048576 kernel=global",
    "avg i8 nhwc channels=16 size=262144,262144 kernel=global",
    "max backward f32 ncw channels=512 size=2147483647 adaptive=2147483629",
    "max unpool u8 ncw channels=512 size=2147483647 kernel=2 stride=1073741827 indices=i64",
};

#endif
