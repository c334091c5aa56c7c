subdir('files')
subdir('timing')
subdir('gpu')

# The top meson.build links these, so that the program lands at the top of the build folder.
cli_sources = files(
  'backends/batch.c',
  'backends/cpu_call.c',
  'backends/cuda.c',
  'backends/cuda_host.c',
  'backends/emitted_c.c',
  'backends/exec.c',
  'backends/jit.c',
  'backends/process.c',
  'backends/reference.c',
  'backends/runner.c',
  'bench.c',
  'cache.c',
  'explain.c',
  'compile.c',
  'compile_target.c',
  'flags.c',
  'load_specs.c',
  'main.c',
  'messages.c',
  'record.c',
  'run.c',
  'test.c',
  'trials.c',
  'tune.c',
  'tune_cpu.c',
  'tune_cuda.c',
  'tune_file.c',
  'tune_search.c',
)
cli_deps = [device_dep, runtime_dep, gen_dep, files_dep, timing_dep]
