gen_sources += files(
  'boxes.c',
  'half_max.c',
  'launch.c',
  'lengths.c',
  'lower.c',
  'planner.c',
  'schedule.c',
  'schedule_text.c',
  'split.c',
  'staging.c',
  'team.c',
  'threads.c',
)
