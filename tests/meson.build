check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

tree_args = [
  '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
  '-DSANITIZED=@0@'.format((get_option('b_sanitize') != 'none').to_int()),
]
harness_dep = declare_dependency(
  link_with: static_library(
    'harness',
    files('harness.c', 'shell.c'),
    c_args: tree_args,
    dependencies: check,
    include_directories: root,
  ),
  dependencies: [check, libm],
  include_directories: root,
  compile_args: tree_args,
)

skipped = executable('skipped', 'skipped.c', dependencies: harness_dep)

# Each folder appends its Check programs. `name` and `sources` are required; `dependencies`, `c_args`,
# `link_args` and `depends` (targets that the test runs or opens) are optional. One that cannot be built here
# needs only a `name`, and the reason as `skip`.
suites = []
subdir('runtime')
subdir('verify')
subdir('cli')
subdir('bench')
subdir('property')
subdir('fuzz')
subdir('jit_cache')
subdir('gen')
subdir('emit')
subdir('cuda')
subdir('deploy')

foreach suite : suites
  if suite.get('skip', '') != ''
    test(suite['name'], skipped, env: {'REASON': suite['name'] + ' ' + suite['skip']})
    continue
  endif
  program = executable(
    'test_' + suite['name'].underscorify(),
    suite['sources'],
    dependencies: [harness_dep, suite.get('dependencies', [])],
    c_args: suite.get('c_args', []),
    link_args: suite.get('link_args', []),
  )
  test(suite['name'], program, depends: suite.get('depends', []), timeout: 900)
endforeach
