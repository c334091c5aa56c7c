project('layers', 'c', meson_version: '>=1.0')

# The installed poolc, or else subprojects/poolc.
poolc = find_program('poolc', required: false)
if not poolc.found()
  subproject('poolc', default_options: ['tests=disabled'])
  poolc = find_program('poolc')
endif

layers = custom_target(
  input: 'layers.json',
  output: ['layers.o', 'layers.h'],
  command: [poolc, 'compile', '@INPUT@', '--emit', 'obj', '-o', '@OUTDIR@/layers'],
)
executable('example', 'main.c', layers)
