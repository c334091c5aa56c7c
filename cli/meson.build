subdir('files')

# The top meson.build links these, so that the program lands at the top of the build folder.
cli_sources = files(
  'flags.c',
  'load_specs.c',
  'main.c',
  'messages.c',
)
cli_deps = [files_dep]
