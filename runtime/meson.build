# Meson 1.0's own check for OpenMP does not know recent releases of Clang.
openmp_probe = '#include <omp.h>\nint main(void) { return omp_get_num_procs() < 1; }'
have_openmp = get_option('openmp').require(
  on_linux and cc.links(openmp_probe, args: '-fopenmp', name: 'OpenMP'),
  error_message: 'OpenMP needs Linux, and a compiler that links with -fopenmp',
).allowed()
openmp = have_openmp ? declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp') : []
is_posix = has_os and host_machine.system() != 'windows'
system_deps = is_posix ? [dependency('threads'), cc.find_library('dl', required: false)] : []

bin_to_lib = run_command(
  'realpath', '-ms',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

runtime_sources = files('cpu_kernel.c', 'kernel.c', 'map.c', 'registry.c', 'rows.c', 'runtime.c')
runtime_sources += files(is_posix ? 'os/fork.c' : 'os/no_fork.c')
if on_linux
  runtime_sources += jit_cache_sources + files(
    'cuda_context.c',
    'cuda_kernel.c',
    'os/cuda_driver.c',
    'os/generator_library.c',
    'os/jit.c',
    'os/library.c',
    'os/options.c',
    'os/spec_log.c',
    'os/store.c',
  )
else
  runtime_sources += files('os/tables_only.c')
endif
runtime_args = ['-DBIN_TO_LIB="@0@"'.format(bin_to_lib)]
# Clang's small code loads constants through the stack. Without a frame pointer, each such push needs unwind data.
frame_args = on_linux and cc.get_id() == 'clang' ? ['-fno-omit-frame-pointer'] : []
runtime_lib = static_library(
  'runtime',
  runtime_sources,
  identity_h,
  c_args: runtime_args + droppable_code + frame_args,
  dependencies: [system_deps, openmp],
  link_whole: problem_lib,
  include_directories: root,
  override_options: small_code,
  pic: has_os,
  gnu_symbol_visibility: 'hidden',
)

advice_lib = static_library('advice', 'os/cache_advice.c', include_directories: root, pic: true, build_by_default: false)

# The runtime with its insides in reach, for the program and the tests.
runtime_dep = declare_dependency(
  link_with: [advice_lib, runtime_lib],
  dependencies: system_deps,
  compile_args: '-DHAVE_OPENMP=@0@'.format(have_openmp.to_int()),
  link_args: have_openmp ? ['-fopenmp'] : [],
  include_directories: root,
)

if has_os
  poolc_shared = shared_library(
    'poolc',
    link_whole: runtime_lib,
    dependencies: [system_deps, openmp],
    # These drop what only the program uses, and two pages of padding.
    link_args: cc.get_supported_link_arguments('-Wl,--gc-sections', '-Wl,-z,noseparate-code'),
    version: meson.project_version(),
    install: true,
  )
endif

# Users get one object in which only the public names are global, so that ours cannot clash with theirs.
# That takes ELF, so Windows and Apple's systems have only the shared library.
if host_machine.system() not in ['windows', 'cygwin', 'darwin', 'ios']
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
endif

install_headers('../include/poolc.h')
poolc_library = has_os ? poolc_shared : poolc_static
poolc_dep = declare_dependency(link_with: poolc_library, include_directories: include_directories('../include'))
meson.override_dependency('poolc', poolc_dep)

import('pkgconfig').generate(
  poolc_library,
  description: 'Runtime for pooling kernels',
  libraries_private: have_openmp ? ['-fopenmp'] : [],
)
