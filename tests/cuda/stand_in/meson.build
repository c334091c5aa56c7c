# In a folder of their own, which $LD_LIBRARY_PATH can name. scripts/gpu-check --rehearse uses them too.
stand_in_driver = shared_library(
  'cuda',
  'driver.c',
  soversion: '1',
  c_args: '-Wno-missing-prototypes',
  dependencies: [cuda_headers, verify_dep],
)
stand_in_nvrtc = shared_module('stand_in_nvrtc', 'nvrtc.c', dependencies: [cuda_headers, gen_dep])
