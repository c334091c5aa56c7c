suites += {
  'name': 'property/random_specs',
  'sources': files('test_random_specs.c'),
  'dependencies': problem_dep,
  'c_args': '-DHAVE_LLVM=@0@'.format(llvm.found().to_int()),
  'depends': [poolc_program, gen_library],
}
foreach name : ['gradients', 'large_tensors', 'precision']
  suites += {
    'name': 'property/' + name,
    'sources': files('test_@0@.c'.format(name)),
    'dependencies': [runtime_dep, verify_dep],
    'depends': gen_library,
    'skip': llvm.found() ? '' : 'needs LLVM',
  }
endforeach
