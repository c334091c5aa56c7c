# A project of its own, so that no peer is a dependency of poolc. scripts/bench configures it.
project(
  'poolc-peers',
  'c',
  'cpp',
  default_options: ['c_std=c11', 'cpp_std=c++20', 'optimization=2', 'debug=false'],
)

cc = meson.get_compiler('c')
root = include_directories('../..')
conda = get_option('conda')

find_wheels = '''
import glob, importlib.util
def folder(name): return importlib.util.find_spec(name).submodule_search_locations[0]
print(folder("torch"), glob.glob(folder("onnxruntime") + "/capi/libonnxruntime.so.*")[0], sep="\n")
'''
wheels = run_command(get_option('python'), '-c', find_wheels, check: true).stdout().split('\n')
torch = wheels[0]

# The wheel holds ONNX Runtime's own build but no headers. Its interface only grows, so conda's headers serve.
peers = {
  'onednn.cpp': declare_dependency(
    compile_args: ['-isystem', conda / 'include'],
    link_args: ['-L' + conda / 'lib', '-Wl,-rpath,' + conda / 'lib', '-ldnnl'],
  ),
  'xnnpack.c': declare_dependency(
    compile_args: '-DXNNPACK_VERSION="@0@"'.format(get_option('xnnpack_version')),
    dependencies: [cc.find_library('XNNPACK'), cc.find_library('pthreadpool')],
  ),
  'onnxruntime.cpp': declare_dependency(
    compile_args: [
      '-isystem' + conda / 'include/onnxruntime/core/session',
      '-DONNXRUNTIME_LIBRARY="@0@"'.format(wheels[1]),
    ],
  ),
  'pytorch.cpp': declare_dependency(
    compile_args: ['-isystem' + torch / 'include', '-isystem' + torch / 'include/torch/csrc/api/include'],
    link_args: ['-L' + torch / 'lib', '-Wl,-rpath,' + torch / 'lib', '-ltorch_cpu', '-lc10'],
  ),
}
foreach source, needs : peers
  shared_module(source.split('.')[0], source, name_prefix: '', include_directories: root, dependencies: needs)
endforeach

python = import('python').find_installation(get_option('python'))
foreach name : ['Halide', 'SciPy', 'OpenCV', 'bottleneck']
  shared_module(
    name.to_lower(),
    'scripted.c',
    name_prefix: '',
    include_directories: root,
    c_args: [
      '-DPEER_NAME="@0@"'.format(name),
      '-DPEER_MODULE="@0@"'.format(name.to_lower()),
      '-DPEER_IS_COMPILER=@0@'.format(name == 'Halide'),
      '-DPYTHON_PROGRAM="@0@"'.format(get_option('python')),
      '-DPYTHON_LIBRARY="@0@"'.format(python.get_variable('INSTSONAME')),
    ],
    dependencies: declare_dependency(
      compile_args: ['-isystem', python.get_variable('INCLUDEPY')],
      link_args: [
        python.get_variable('LIBDIR') / python.get_variable('INSTSONAME'),
        '-Wl,-rpath,' + python.get_variable('LIBDIR'),
      ],
    ),
  )
endforeach
