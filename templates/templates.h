/* The fixed text of generated code. template_a_b holds the file a.b.in; text_fill replaces its @FIELDS@. */
#ifndef POOLC_TEMPLATES_H
#define POOLC_TEMPLATES_H

extern const char template_c_names_txt[];
extern const char template_cpu_level_c[];
extern const char template_cpu_level_ll[];
extern const char template_cuda_driver_header_h[];
extern const char template_cuda_header_h[];
extern const char template_cuda_host_h[];
extern const char template_cuda_launch_h[]; /* problem/cuda_launch.h */
extern const char template_cuda_launchers_cu[];
extern const char template_cuda_names_txt[];
extern const char template_cuda_prelude_cu[];
extern const char template_cuda_sized_driver_h[];
extern const char template_cuda_sized_launchers_cu[];
extern const char template_header_h[];
extern const char template_neon_names_txt[];
extern const char template_source_c[];
extern const char template_x86_prelude_c[];

#endif
