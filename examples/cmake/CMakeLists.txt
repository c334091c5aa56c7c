cmake_minimum_required(VERSION 3.16)
project(layers C)

# poolc runs on the build machine, so a cross build must also look outside its sysroot.
find_package(poolc 0.1 REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
poolc_add_kernels(layers SPECS layers.json)

add_executable(example main.c)
# The runtime is only for dispatch by shape key. The named functions need none.
target_link_libraries(example PRIVATE layers poolc::runtime_static)
