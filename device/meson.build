device_dep = declare_dependency(
  link_with: static_library('device', files('device.c', 'timing.c'), dependencies: [runtime_dep, timing_dep]),
  dependencies: [runtime_dep, timing_dep],
)
