# For scripts/gpu-check, which does without this column if cuDNN is not installed.
cudnn = dependency('', required: false)
if have_cuda and cc.has_header('cudnn.h', dependencies: cuda_headers)
  cudnn = cc.find_library('cudnn', dirs: cuda_root / 'lib64', required: false)
endif
if cudnn.found()
  executable('cudnn', 'cudnn.c', dependencies: [cudnn, cuda_headers, device_dep, files_dep])
endif
