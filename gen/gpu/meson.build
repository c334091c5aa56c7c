gen_sources += files(
  'lower.c',
  'planner.c',
  'schedule.c',
  'schedule_text.c',
  'split.c',
  'staging.c',
  'team.c',
  'threads.c',
)
