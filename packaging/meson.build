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
