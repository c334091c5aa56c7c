# Meson 1.0's own check for OpenMP does not know recent releases of Clang.
openmp_probe = '#include <omp.h>\nint main(void) { return omp_get_num_procs() < 1; }'
have_openmp = get_option('openmp').require(
  cc.links(openmp_probe, args: '-fopenmp', name: 'OpenMP'),
  error_message: 'the compiler cannot link with -fopenmp',
).allowed()
openmp = have_openmp ? declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp') : []
system_deps = [dependency('threads'), cc.find_library('dl', required: false)]

bin_to_lib = run_command(
  'realpath', '-ms',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

runtime_sources = jit_cache_sources + files(
  'cpu_kernel.c',
  'cuda_context.c',
  'cuda_kernel.c',
  'kernel.c',
  'map.c',
  'os/cuda_driver.c',
  'os/fork.c',
  'os/generator_library.c',
  'os/library.c',
  'os/options.c',
  'os/spec_log.c',
  'os/store.c',
  'registry.c',
  'runtime.c',
)
runtime_args = ['-DBIN_TO_LIB="@0@"'.format(bin_to_lib)]
runtime_lib = static_library(
  'runtime',
  runtime_sources,
  identity_h,
  c_args: runtime_args,
  dependencies: [system_deps, openmp],
  link_whole: problem_lib,
  include_directories: root,
  override_options: small_code,
  pic: true,
  gnu_symbol_visibility: 'hidden',
)

advice_lib = static_library('advice', 'os/cache_advice.c', include_directories: root, pic: true)

# The runtime with its insides in reach, for the program and the tests.
runtime_dep = declare_dependency(
  link_with: [advice_lib, runtime_lib],
  dependencies: system_deps,
  compile_args: '-DHAVE_OPENMP=@0@'.format(have_openmp.to_int()),
  link_args: have_openmp ? ['-fopenmp'] : [],
  include_directories: root,
)

poolc_shared = shared_library(
  'poolc',
  link_whole: runtime_lib,
  dependencies: [system_deps, openmp],
  link_args: cc.get_supported_link_arguments('-Wl,-z,noseparate-code'), # saves two pages of padding
  version: meson.project_version(),
  install: true,
)
install_headers('../include/poolc.h')
poolc_dep = declare_dependency(link_with: poolc_shared, include_directories: include_directories('../include'))
meson.override_dependency('poolc', poolc_dep)

# Users get one object in which only the public names are global, so that ours cannot clash with theirs.
merged_object = custom_target(
  input: runtime_lib,
  output: 'merged.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
)
public_object = custom_target(
  input: merged_object,
  output: 'poolc.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
poolc_static = static_library('poolc', public_object, dependencies: [system_deps, openmp], install: true)

import('pkgconfig').generate(
  poolc_shared,
  description: 'Runtime for pooling kernels of fixed shape',
  libraries_private: have_openmp ? ['-fopenmp'] : [],
)
