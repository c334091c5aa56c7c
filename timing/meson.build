# Timing and the streaming limit, as a library that the tuner and the peer benchmark share.
timing_dep = declare_dependency(
  link_with: static_library(
    'timing',
    files('limit.c', 'timing.c'),
    dependencies: [verify_dep, openmp],
    override_options: ['optimization=2', 'b_sanitize=none'],
  ),
  dependencies: verify_dep,
  link_args: have_openmp ? ['-fopenmp'] : [],
)
