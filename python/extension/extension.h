/* What the parts of poolc._core share. Functions that fail set a Python exception. */
#ifndef POOLC_PYTHON_EXTENSION_H
#define POOLC_PYTHON_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "problem/problem.h"

struct kernel_object {
    PyObject ob_base;
    const struct poolc_kernel *kernel;
    struct problem problem; /* as it was bound, if it was */
    struct signature signature;
    bool is_bound;
};

/* module.c */

/* Returns NULL. */
PyObject *raise_error(const struct poolc_error *error);

/* Reads and checks one spec, given as JSON text. */
bool read_spec(PyObject *text, struct poolc_spec *spec, struct problem *problem);

/* The runtime of the module that defines `type`, opened when it is first needed. */
struct poolc_runtime *runtime_of(PyTypeObject *type);

/* Warns at most once, after a find. Fails if warnings are errors. */
bool warn_of_unusable_cache(PyTypeObject *type);

/* An open size becomes None. */
PyObject *shape_tuple(const int64_t *shape, int axes);

/* A pair: the name, type and shape of each input, and of each output. */
PyObject *describe_tensors(const struct problem *problem);

/* kernel.c */

extern PyType_Spec kernel_type_spec;

/* `threads` is a Python integer. Other Python threads go on meanwhile. */
bool run_kernel(const struct kernel_object *self, int64_t batch, void *const *tensors, PyObject *threads,
                void *stream);

/* arrays.c */

bool import_numpy(void);

/* A NumPy array over the memory of `object`, which has the buffer protocol or DLPack. */
PyObject *as_array(PyObject *module, PyObject *object);

PyObject *run_arrays(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

#endif
