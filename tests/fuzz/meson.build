# Without libFuzzer the targets are only compiled, which keeps them up to date.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach name, needs : {'cache_entry': runtime_dep, 'npy': files_dep, 'spec_file': files_dep, 'spec_to_ir': gen_dep}
  if fuzzing
    executable('fuzz_' + name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, name + '.c', dependencies: needs)
  endif
endforeach
