gen_sources += files(
  'arena.c',
  'builder.c',
  'constant.c',
  'control.c',
  'gpu.c',
  'index.c',
  'ir.c',
  'memory.c',
  'place.c',
  'some_lanes.c',
  'value.c',
)
