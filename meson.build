project(
  'poolc',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'pkgconfig.relocatable=true'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DPOOLC_VERSION="@0@"'.format(meson.project_version()), language: 'c')
add_project_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', language: 'c')

root = include_directories('.')
libm = cc.find_library('m', required: false)

# The cache, the JIT and the program are for Linux. Elsewhere the runtime dispatches through tables alone.
on_linux = host_machine.system() == 'linux'
has_os = host_machine.system() != 'none'
assert(on_linux or get_option('runtime_only'), 'only the runtime builds for this system: give -Druntime_only=true')
if not on_linux
  add_project_arguments('-DTABLES_ONLY', '-DPOOLC_EXPORTS', language: 'c')
  # False alarms: newlib's int32_t is a long of the same size, and MinGW checks against a printf that is not used.
  add_project_arguments('-Wno-format', language: 'c')
endif
if not has_os
  # With GCC's own <stdint.h>, newlib defines PRId64 only after this header.
  add_project_arguments('-include', 'sys/types.h', language: 'c')
endif

# Whoever runs pip has not read about the build, so they are told all that it needs at once.
if get_option('python').enabled()
  assert(
    cc.has_header('xxhash.h') and dependency('jansson', required: false).found()
    and (get_option('llvm').disabled() or find_program(get_option('llvm_config'), required: false).found()),
    'Building poolc needs pkg-config and the development files of Jansson, xxHash and LLVM 19 or later. '
    + 'On Debian or Ubuntu: apt-get install pkg-config python3-dev libjansson-dev libxxhash-dev llvm-19-dev. '
    + 'For another LLVM, give pip -C setup-args=-Dllvm_config=PROGRAM',
  )
endif

subdir('problem')
if on_linux
  subdir('jit_cache')
endif
subdir('runtime')
if get_option('runtime_only')
  subdir_done()
endif
subdir('templates')
subdir('gen')
subdir('files')
subdir('verify')
subdir('timing')
subdir('device')
subdir('cli')
poolc_program = executable(
  'poolc',
  cli_sources,
  dependencies: cli_deps,
  link_args: wheel_runpath,
  link_depends: gen_library,
  install: true,
)
meson.override_find_program('poolc', poolc_program)
subdir('packaging')
subdir('bench')
if get_option('python').enabled()
  subdir('python')
endif
subdir('tests')
