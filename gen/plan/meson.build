gen_sources += files(
  'axis_map.c',
  'cost.c',
  'dry_run.c',
  'guess.c',
  'misses.c',
  'nest.c',
  'planner.c',
  'schedule.c',
  'schedule_text.c',
  'staging.c',
  'units.c',
  'work.c',
)
