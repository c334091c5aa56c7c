foreach name : ['ir', 'axis_map', 'nest', 'schedule', 'planner']
  suites += {
    'name': 'gen/' + name,
    'sources': files('test_@0@.c'.format(name), 'support.c'),
    'dependencies': [gen_dep, files_dep],
  }
endforeach
if llvm.found()
  suites += {
    'name': 'gen/kernels',
    'sources': files('test_kernels.c', 'support.c'),
    'dependencies': [machine_code_dep, runtime_dep, verify_dep],
    'depends': [poolc_program, gen_library],
  }
else
  suites += {'name': 'gen/kernels', 'skip': 'needs LLVM'}
endif
