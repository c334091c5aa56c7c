program_suite = {'c_args': ['-DHAVE_LLVM=@0@'.format(llvm.found().to_int())], 'depends': [poolc_program, gen_library]}

suites += {'name': 'cli/spec_file', 'sources': files('test_spec_file.c'), 'dependencies': files_dep}
suites += {'name': 'cli/timing', 'sources': files('test_timing.c'), 'dependencies': timing_dep}
suites += program_suite + {'name': 'cli/commands', 'sources': files('test_commands.c'), 'dependencies': files_dep}
suites += program_suite + {'name': 'cli/tune', 'sources': files('test_tune.c')}
suites += {
  'name': 'cli/tune_search',
  'sources': files('../../cli/messages.c', '../../cli/trials.c', '../../cli/tune_search.c', 'test_tune_search.c'),
  'dependencies': [files_dep, runtime_dep],
}

# The system's packages belong to the system's Python, which may not be the first on the PATH.
foreach name : ['/usr/bin/python3', 'python3']
  candidate = find_program(name, required: false)
  if candidate.found() and run_command(candidate, '-c', 'import numpy, jsonschema', check: false).returncode() == 0
    suites += program_suite + {
      'name': 'cli/with_numpy',
      'sources': files('test_with_numpy.c'),
      'c_args': program_suite['c_args'] + ['-DPYTHON="@0@"'.format(candidate.full_path())],
    }
    break
  endif
endforeach
