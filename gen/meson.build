# Meson's own dependency('llvm') needs a C++ compiler.
llvm_config = find_program(get_option('llvm_config'), required: get_option('llvm'))
llvm = dependency('', required: false)
if llvm_config.found()
  llvm_version = run_command(llvm_config, '--version', check: true).stdout().strip()
  if llvm_version.version_compare('<19')
    error('LLVM ' + llvm_version + ' is too old: name a newer llvm-config with -Dllvm_config, or use -Dllvm=disabled')
  endif
  llvm_includes = run_command(llvm_config, '--includedir', check: true).stdout().strip()
  llvm_libdir = run_command(llvm_config, '--libdir', check: true).stdout().strip()
  llvm_parts = ['--link-' + get_option('llvm_link'), '--libs', '--system-libs', 'all-targets', 'irreader', 'linker', 'passes']
  llvm_libs = run_command(llvm_config, llvm_parts, check: true).stdout().split()
  if get_option('llvm_link') == 'static'
    llvm_libs += ['-lstdc++', '-Wl,--gc-sections']
  endif
  llvm = declare_dependency(
    compile_args: ['-isystem', llvm_includes],
    link_args: ['-L' + llvm_libdir, '-Wl,-rpath,' + llvm_libdir, llvm_libs],
    dependencies: dependency('threads'),
    version: llvm_version,
  )
endif

# NVRTC and the driver are opened when first needed, so only tests and benchmarks take the toolkit's headers.
cuda_root = get_option('toolkit')
if cuda_root == ''
  nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
  cuda_root = nvcc.found() ? import('fs').parent(import('fs').parent(nvcc.full_path())) : '/usr/local/cuda'
endif
have_cuda = get_option('cuda').require(
  import('fs').exists(cuda_root / 'include' / 'nvrtc.h'),
  error_message: 'no CUDA toolkit in ' + cuda_root + ': name its folder with -Dtoolkit',
).allowed()
cuda_root_arg = '-DCUDA_ROOT="@0@"'.format(cuda_root)
cuda_headers = declare_dependency(compile_args: ['-idirafter', cuda_root / 'include', cuda_root_arg])

# Where pip puts NVRTC 13 and 12, as seen from the Python package's folder.
wheel_runpath = []
if get_option('python').enabled()
  wheel_runpath = ['-Wl,-rpath,$ORIGIN/../nvidia/cu13/lib:$ORIGIN/../nvidia/cuda_nvrtc/lib']
endif

gen_sources = files('bundle.c', 'c_bundle.c', 'cuda_bundle.c', 'gpu_kernel.c', 'ir_bundle.c', 'choose.c', 'kernel.c', 'shape_check.c', 'target.c')
subdir('ir')
subdir('plan')
subdir('lower')
subdir('gpu')
subdir('emit')

# Planning, lowering and C text: all that needs no LLVM.
gen_dep = declare_dependency(
  link_with: static_library(
    'gen',
    gen_sources,
    c_args: cuda_root_arg,
    dependencies: [problem_dep, libm, system_deps],
    pic: true,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [problem_dep, templates_dep, libm],
)

machine_code_dep = declare_dependency(
  link_with: static_library(
    'machine_code',
    llvm.found() ? llvm_sources + files('llvm_bundle.c') : 'llvm_absent.c',
    dependencies: [gen_dep, llvm],
    pic: true,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [gen_dep, llvm],
)

# Opened on demand, so that a warm start never loads LLVM.
gen_library = shared_module(
  'poolc_gen',
  'generate.c',
  dependencies: [machine_code_dep, generator_identity_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--exclude-libs,ALL', wheel_runpath],
  install: true,
)
