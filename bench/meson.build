executable('dispatch', 'dispatch.c', dependencies: [runtime_dep, files_dep])
executable('libraries', 'libraries.c', dependencies: [files_dep, timing_dep, system_deps])
open_sizes_bench = executable('open_sizes', 'open_sizes.c', dependencies: [runtime_dep, files_dep, timing_dep])
subdir('gpu')

# The peers are modules that it loads. They have their own project, in peers/.
race_dep = declare_dependency(sources: files('race.c', 'track.c'), dependencies: [runtime_dep, files_dep, timing_dep])
executable('compare', 'compare.c', dependencies: race_dep)

executable('schedules', 'fit/schedules.c', dependencies: [runtime_dep, gen_dep, files_dep, timing_dep])
probe = executable('probe', 'probe.c', dependencies: [runtime_dep, gen_dep, files_dep, timing_dep])
