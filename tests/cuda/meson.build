suites += {'name': 'cuda/host', 'sources': files('test_host.c'), 'depends': poolc_program}
suites += {'name': 'cuda/plan', 'sources': files('test_plan.c'), 'dependencies': [gen_dep, verify_dep]}
suites += {'name': 'cuda/any_build', 'sources': files('test_any_build.c'), 'depends': [gen_library, poolc_program]}

if have_cuda
  subdir('stand_in')
  stand_ins = [stand_in_driver, stand_in_nvrtc, gen_library, poolc_program]
  suites += {
    'name': 'cuda/runtime',
    'sources': files('test_runtime.c'),
    'dependencies': runtime_dep,
    'depends': stand_ins,
  }
  suites += {'name': 'cuda/commands', 'sources': files('test_commands.c'), 'dependencies': cuda_headers, 'depends': stand_ins}
else
  suites += [{'name': 'cuda/runtime', 'skip': 'needs CUDA'}, {'name': 'cuda/commands', 'skip': 'needs CUDA'}]
endif
