# Emitted C is tried with each of GCC and Clang that is here.
c_compilers = []
foreach names : [['gcc'], ['clang-19', 'clang']]
  compiler = find_program(names, required: false)
  if compiler.found()
    c_compilers += '"@0@"'.format(compiler.full_path())
  endif
endforeach
emit_args = ['-DC_COMPILERS=' + ','.join(c_compilers), '-DHAVE_LLVM=@0@'.format(llvm.found().to_int())]

suites += {
  'name': 'emit/operations',
  'sources': files('test_operations.c', 'trials.c'),
  'dependencies': [machine_code_dep, system_deps],
  'c_args': emit_args,
}
suites += {
  'name': 'emit/compile',
  'sources': files('test_compile.c'),
  'c_args': emit_args,
  'depends': poolc_program,
}
suites += {
  'name': 'emit/shapes',
  'sources': files('test_shapes.c'),
  'dependencies': [machine_code_dep, runtime_dep, verify_dep],
  'c_args': emit_args,
}
nvcc_path = cuda_root / 'bin' / 'nvcc'
suites += {
  'name': 'emit/names',
  'sources': files('test_names.c'),
  'dependencies': files_dep,
  'c_args': import('fs').exists(nvcc_path) ? ['-DNVCC="@0@"'.format(nvcc_path)] : [],
  'depends': poolc_program,
}
if llvm.found()
  suites += {'name': 'emit/systems', 'sources': files('test_systems.c'), 'depends': poolc_program}
  suites += {'name': 'emit/image', 'sources': files('test_image.c'), 'dependencies': [machine_code_dep, files_dep]}
  suites += {
    'name': 'emit/frames',
    'sources': files('test_frames.c'),
    'dependencies': machine_code_dep,
    'link_args': '-Wl,--wrap=LLVMGetDiagInfoDescription',
  }
else
  suites += {'name': 'emit/systems', 'skip': 'needs LLVM'}
  suites += [{'name': 'emit/image', 'skip': 'needs LLVM'}, {'name': 'emit/frames', 'skip': 'needs LLVM'}]
endif
