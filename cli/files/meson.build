# The formats that users hand to poolc, as a library that benchmarks and tests link too.
jansson = dependency('jansson')
files_sources = files(
  'cases.c',
  'destination.c',
  'file.c',
  'interrupts.c',
  'json_spans.c',
  'json_text.c',
  'junit.c',
  'names.c',
  'npy.c',
  'onnx_tests.c',
  'output_files.c',
  'spec_defaults.c',
  'spec_file.c',
  'spec_keys.c',
  'spec_tree.c',
  'spec_words.c',
)
files_needs = [verify_dep, gen_dep, jansson]
files_dep = declare_dependency(
  link_with: static_library('files', files_sources, dependencies: files_needs),
  dependencies: files_needs,
)
