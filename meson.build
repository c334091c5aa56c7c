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

subdir('problem')
subdir('jit_cache')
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
