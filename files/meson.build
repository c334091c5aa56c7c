# The formats that users hand to poolc.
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
  'open_spec.c',
  'output_files.c',
  'spec_defaults.c',
  'spec_file.c',
  'spec_keys.c',
  'spec_tree.c',
  'spec_words.c',
)
files_needs = [problem_dep, templates_dep, libm, jansson]
files_dep = declare_dependency(
  link_with: static_library('files', files_sources, dependencies: files_needs),
  dependencies: files_needs,
)
