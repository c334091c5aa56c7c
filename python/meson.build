python = import('python').find_installation(pure: false)
package_dir = python.get_install_dir() / 'poolc'
numpy_includes = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()

# It holds the runtime and the program's own spec reader, so keywords are checked just as spec files are.
extension = python.extension_module(
  '_core',
  files('extension/arrays.c', 'extension/kernel.c', 'extension/module.c'),
  c_args: ['-isystem', numpy_includes],
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,--gc-sections'],
  dependencies: [python.dependency(include_type: 'system'), files_dep, runtime_dep],
  subdir: 'poolc',
  install_tag: 'python-runtime',
  install: true,
)

# The extension and the program find the generator beside themselves.
package_targets = [extension]
foreach name, target : {'libpoolc_gen.so': gen_library, 'poolc': poolc_program}
  package_targets += custom_target(
    'packaged_' + name,
    input: target,
    output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: package_dir,
    install_tag: 'python-runtime',
  )
endforeach
alias_target('python-package', package_targets)

install_subdir(
  'poolc',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'importers/__pycache__', 'torch/__pycache__'],
)
