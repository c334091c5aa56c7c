# The formats that users hand to poolc, as a library that benchmarks and tests link too.
jansson = dependency('jansson')
files_sources = files(
  'file.c',
  'json_text.c',
  'names.c',
  'onnx_tests.c',
  'spec_defaults.c',
  'spec_file.c',
  'spec_keys.c',
  'spec_words.c',
)
files_needs = [problem_dep, jansson, libm]
files_dep = declare_dependency(
  link_with: static_library('files', files_sources, dependencies: files_needs),
  dependencies: files_needs,
)
