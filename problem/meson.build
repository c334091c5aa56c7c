# Kernels do the work, so the runtime is built for size.
small_code = get_option('optimization') == '0' ? [] : ['optimization=s']
droppable_code = cc.get_supported_arguments('-ffunction-sections', '-fdata-sections')

problem_sources = files(
  'axis.c',
  'cpu.c',
  'cuda_image.c',
  'dtype.c',
  'error.c',
  'key_parser.c',
  'keys.c',
  'open.c',
  'problem.c',
  'real_text.c',
  'sized_struct.c',
  'spec_text.c',
  'tensor.c',
)
problem_lib = static_library(
  'problem',
  problem_sources,
  # No exception or cancellation can pass through this code, since it neither calls back nor waits.
  c_args: droppable_code + (on_linux ? ['-fno-asynchronous-unwind-tables'] : []),
  include_directories: root,
  override_options: small_code,
  pic: has_os,
  gnu_symbol_visibility: 'hidden',
)

# The runtime takes all of the first library, and has no use for the second.
operands_lib = static_library('operands', 'operands.c', include_directories: root, pic: true, build_by_default: false)
problem_dep = declare_dependency(link_with: [operands_lib, problem_lib], include_directories: root)

identity_h = vcs_tag(command: [find_program('hash-sources')], input: 'identity.h.in', output: 'identity.h')
generator_identity_dep = declare_dependency(sources: [files('generator_identity.c'), identity_h])
