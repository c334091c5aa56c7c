# What the generator and the tools share with the runtime: specs, problems, keys and CPU names.
problem_sources = files(
  'axis.c',
  'cpu.c',
  'dtype.c',
  'error.c',
  'key_parser.c',
  'problem.c',
  'sized_struct.c',
  'spec_text.c',
  'tensor.c',
)
problem_lib = static_library(
  'problem',
  problem_sources,
  include_directories: root,
  pic: true,
  gnu_symbol_visibility: 'hidden',
)
problem_dep = declare_dependency(link_with: problem_lib, include_directories: root)
