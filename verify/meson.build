# What judges kernels. It must not depend on gen/.
verify_lib = static_library(
  'verify',
  files(
    'cuda_host.c',
    'data.c',
    'guard.c',
    'judge.c',
    'random_open_spec.c',
    'random_spec.c',
    'reference.c',
    'shapes.c',
    'window.c',
  ),
  dependencies: [problem_dep, libm, system_deps],
)
verify_dep = declare_dependency(link_with: verify_lib, dependencies: [problem_dep, libm, system_deps])
