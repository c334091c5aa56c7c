foreach name : ['cpu', 'dtype', 'key', 'problem']
  suites += {'name': 'runtime/' + name, 'sources': files('test_@0@.c'.format(name)), 'dependencies': problem_dep}
endforeach

# The stand-in's kernel is copied out of its library, so nothing may be compiled into it that calls out.
flat_code = ['-fno-sanitize=all', '-fno-stack-protector', '-fno-profile-arcs']
stand_in = shared_module('stand_in', 'stand_in.c', c_args: flat_code, dependencies: [problem_dep, generator_identity_dep])
other_build = shared_module('other_build', 'stand_in.c', c_args: '-DOTHER_BUILD', dependencies: problem_dep)

support_args = [
  '-DSTAND_IN="@0@"'.format(stand_in.full_path()),
  '-DOTHER_BUILD_STAND_IN="@0@"'.format(other_build.full_path()),
  '-DSHARED_RUNTIME="@0@"'.format(poolc_shared.full_path()),
  '-DSTATIC_RUNTIME="@0@"'.format(poolc_static.full_path()),
  '-DOPTIMIZED=@0@'.format((get_option('optimization') != '0').to_int()),
]
runtime_support_dep = declare_dependency(
  link_with: static_library('support', 'support.c', c_args: support_args, dependencies: [harness_dep, runtime_dep]),
  dependencies: runtime_dep,
  compile_args: support_args,
)

wraps = []
foreach function : '''
    calloc close dlopen fdopendir flock free fstat64 fstatat64 fsync ftruncate64 getcwd getrandom malloc mkdir mmap64
    mprotect munmap open64 openat64 pwrite64 read readdir64 realloc renameat unlinkat utimensat write'''.split()
  wraps += '-Wl,--wrap=' + function
endforeach

foreach name, extra : {
  'abi': {'depends': [poolc_shared, poolc_static]},
  'arguments': {},
  'cache_command': {'depends': poolc_program},
  'cache_faults': {},
  'find': {'depends': [poolc_shared, other_build]},
  'injection': {'link_args': wraps},
  'open': {'dependencies': verify_dep},
  'options': {'dependencies': [files_dep, verify_dep]},
  'threads': {},
  'tuning': {},
}
  suites += {
    'name': 'runtime/' + name,
    'sources': files('test_@0@.c'.format(name)),
    'dependencies': [runtime_support_dep, extra.get('dependencies', [])],
    'depends': [stand_in, extra.get('depends', [])],
    'link_args': extra.get('link_args', []),
  }
endforeach

if llvm.found()
  suites += {
    'name': 'runtime/jit',
    'sources': files('test_jit.c'),
    'dependencies': runtime_support_dep,
    'depends': [gen_library, poolc_shared],
  }
else
  suites += {'name': 'runtime/jit', 'skip': 'needs LLVM'}
endif
