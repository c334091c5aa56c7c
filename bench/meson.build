executable('dispatch', 'dispatch.c', dependencies: [runtime_dep, files_dep])
executable('libraries', 'libraries.c', dependencies: [files_dep, timing_dep, system_deps])
