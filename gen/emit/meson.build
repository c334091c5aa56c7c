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
  'nvrtc.c',
  'nvrtc_library.c',
  'system.c',
  'text.c',
)

llvm_sources = files(
  'image.c',
  'llvm_kernel.c',
  'llvm_memory.c',
  'llvm_shuffle.c',
  'llvm_status.c',
  'llvm_system.c',
  'llvm_unit.c',
  'llvm_value.c',
)
