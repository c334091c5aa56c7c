gen_sources += files(
  'kernel.c',
  'lower.c',
  'planner.c',
  'schedule.c',
  'schedule_text.c',
  'staging.c',
  'team.c',
  'threads.c',
)
