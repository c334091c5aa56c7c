# For scripts/gpu-check.
executable('launchers', 'launchers.c', dependencies: [device_dep, files_dep])

cudnn = dependency('', required: false)
if have_cuda and cc.has_header('cudnn.h', dependencies: cuda_headers)
  cudnn = cc.find_library('cudnn', dirs: cuda_root / 'lib64', required: false)
endif
if cudnn.found()
  executable('cudnn', 'cudnn.c', dependencies: [cudnn, cuda_headers, device_dep, files_dep])
endif
