executable('dispatch', 'dispatch.c', dependencies: [runtime_dep, files_dep])
