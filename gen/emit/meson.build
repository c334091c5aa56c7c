gen_sources += files(
  'c_definitions.c',
  'c_dialects.c',
  'c_kernel.c',
  'c_spell.c',
  'c_x86.c',
  'ir_text.c',
  'picks.c',
  'cuda_dialect.c',
  'cuda_source.c',
  'text.c',
  have_cuda ? 'nvrtc.c' : 'nvrtc_absent.c',
)

llvm_sources = files('image.c', 'llvm_kernel.c', 'llvm_memory.c', 'llvm_shuffle.c', 'llvm_unit.c', 'llvm_value.c')
