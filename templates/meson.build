template_names = [
  'c_names.txt',
  'cpu_level.c',
  'cpu_level.ll',
  'cuda_driver_header.h',
  'cuda_header.h',
  'cuda_host.h',
  'cuda_launchers.cu',
  'cuda_names.txt',
  'cuda_prelude.cu',
  'cuda_sized_driver.h',
  'cuda_sized_launchers.cu',
  'header.h',
  'neon_names.txt',
  'source.c',
  'x86_prelude.c',
]

template_files = []
definitions = ''
foreach name : template_names + ['cuda_launch.h']
  path = name in template_names ? name + '.in' : '../problem' / name
  template_files += files(path)
  text = import('fs').read(path).replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n"\n"')
  definitions += '\nconst char template_' + name.underscorify() + '[] =\n"' + text + '";\n'
endforeach
templates_source = configure_file(
  input: 'embed.c.in',
  output: 'templates.c',
  configuration: {'definitions': definitions},
)
templates_dep = declare_dependency(
  link_with: static_library('templates', templates_source, 'taken_names.c', include_directories: root, pic: true),
)
