cmake_dir = get_option('libdir') / 'cmake' / 'poolc'

# Relative paths, so that the installed tree can move.
package = configuration_data({'version': meson.project_version(), 'openmp': have_openmp ? '-fopenmp' : ''})
foreach folder : ['bindir', 'libdir', 'includedir']
  package.set(folder, run_command(
    'realpath', '-ms',
    '--relative-to', get_option('prefix') / cmake_dir,
    get_option('prefix') / get_option(folder),
    check: true,
  ).stdout().strip())
endforeach
foreach name : ['poolcConfig.cmake', 'poolcConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: package, install_dir: cmake_dir)
endforeach
install_data('poolcTarget.c', install_dir: cmake_dir)

# A cross toolchain does not search a folder such as lib/x86_64-linux-gnu, so share/ has files that point there.
shared_dir = get_option('datadir') / 'cmake' / 'poolc'
way = run_command(
  'realpath', '-ms',
  '--relative-to', get_option('prefix') / shared_dir,
  get_option('prefix') / cmake_dir,
  check: true,
).stdout().strip()
foreach name, original : {'poolc-config.cmake': 'poolcConfig.cmake', 'poolc-config-version.cmake': 'poolcConfigVersion.cmake'}
  configure_file(input: 'forward.cmake.in', output: name, configuration: {'file': way / original}, install_dir: shared_dir)
endforeach

if meson.can_run_host_binaries()
  custom_target(
    input: 'poolc.1.in',
    output: 'poolc.1',
    command: [find_program('make-manual'), '@INPUT@', poolc_program],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
