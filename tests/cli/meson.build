program_suite = {'c_args': ['-DHAVE_LLVM=@0@'.format(llvm.found().to_int())], 'depends': [poolc_program, gen_library, skipped]}

suites += {'name': 'cli/spec_file', 'sources': files('test_spec_file.c'), 'dependencies': [files_dep, verify_dep], 'depends': poolc_program}
suites += {'name': 'cli/timing', 'sources': files('test_timing.c'), 'dependencies': timing_dep}
suites += program_suite + {'name': 'cli/commands', 'sources': files('test_commands.c'), 'dependencies': files_dep}
foreach name : ['outputs', 'interrupts', 'record', 'verdicts', 'exec']
  suites += program_suite + {'name': 'cli/' + name, 'sources': files('test_@0@.c'.format(name)), 'dependencies': files_dep}
endforeach
suites += program_suite + {
  'name': 'cli/open_sizes',
  'sources': files('test_open_sizes.c'),
  'depends': program_suite['depends'] + [open_sizes_bench],
}
suites += program_suite + {'name': 'cli/tune', 'sources': files('test_tune.c')}
suites += {
  'name': 'cli/tune_search',
  'sources': files('../../cli/messages.c', '../../cli/trials.c', '../../cli/tune_search.c', 'test_tune_search.c'),
  'dependencies': [files_dep, runtime_dep, verify_dep],
}

# The system's packages belong to the system's Python, which may not be the first on the PATH.
with_numpy = {'name': 'cli/with_numpy', 'skip': 'needs a Python with numpy and jsonschema'}
foreach name : ['/usr/bin/python3', 'python3']
  candidate = find_program(name, required: false)
  if candidate.found() and run_command(candidate, '-c', 'import numpy, jsonschema', check: false).returncode() == 0
    with_numpy = program_suite + {
      'name': 'cli/with_numpy',
      'sources': files('test_with_numpy.c'),
      'c_args': program_suite['c_args'] + ['-DPYTHON="@0@"'.format(candidate.full_path())],
    }
    break
  endif
endforeach
suites += with_numpy
