/* ONNX Runtime's operator test files, read as poolc specs with cases. */
#ifndef POOLC_FILES_ONNX_TESTS_H
#define POOLC_FILES_ONNX_TESTS_H

#include "files/json_text.h"

bool is_onnx_test(const json_t *object);

/* A new spec object for one case of `test`, since each has a shape of its own. NULL if it is refused. */
json_t *onnx_case_to_spec(const json_t *test, size_t case_index, struct poolc_error *error);

#endif
