/* The Kernel type: finding a kernel, binding it to a shape, and running it on addresses. */
#include "python/extension/extension.h"

enum { ON_CPU = -1 };

static PyObject *new_kernel(PyTypeObject *type, const struct poolc_kernel *kernel,
                            const struct problem *problem, bool is_bound)
{
    struct kernel_object *self = PyObject_New(struct kernel_object, type);
    if (self) {
        self->kernel = kernel;
        self->problem = *problem;
        self->signature = problem_signature(problem);
        self->is_bound = is_bound;
    }
    return (PyObject *)self;
}

static PyObject *find_kernel(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *text;
    struct poolc_spec spec;
    struct problem problem;
    int device = ON_CPU;
    if (!PyArg_ParseTuple(arguments, "U|i", &text, &device) || !read_spec(text, &spec, &problem))
        return NULL;
    struct poolc_runtime *runtime = runtime_of(type);
    if (!runtime)
        return NULL;

    struct poolc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const struct poolc_kernel *kernel = device == ON_CPU ? poolc_find(runtime, &spec, &error)
                                                         : poolc_find_cuda(runtime, &spec, device, &error);
    PyEval_RestoreThread(thread);
    if (!kernel)
        return raise_error(&error);
    return warn_of_unusable_cache(type) ? new_kernel(type, kernel, &problem, false) : NULL;
}

static bool read_shape(PyObject *sequence, int axes, int64_t *shape)
{
    PyObject *tuple = PySequence_Tuple(sequence);
    if (tuple && PyTuple_GET_SIZE(tuple) != axes)
        PyErr_Format(PyExc_ValueError, "\"input\" is %S, where the spec has %d axes", tuple, axes);
    for (int i = 0; tuple && i < axes && !PyErr_Occurred(); i++)
        shape[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
    Py_XDECREF(tuple);
    return !PyErr_Occurred();
}

static PyObject *bind_shape(PyObject *object, PyObject *shape)
{
    const struct kernel_object *self = (struct kernel_object *)object;
    int64_t input[POOLC_MAX_RANK + 2];
    struct problem fixed;
    struct poolc_error error;
    if (!read_shape(shape, self->problem.rank + 2, input))
        return NULL;
    if (problem_bind(&self->problem, input, &fixed, &error) != POOLC_OK)
        return raise_error(&error);
    return new_kernel(Py_TYPE(object), self->kernel, &fixed, true);
}

/* PyTorch lists the channels second, wherever they lie in memory. */
static int listed_at(const struct problem *problem, int entry)
{
    if (problem->layout == POOLC_CHANNELS_FIRST || entry == 0)
        return entry;
    return entry == problem->rank + 1 ? 1 : entry + 1;
}

static void list_dense(const struct problem *problem, bool pooled, int64_t batch, int64_t *shape,
                       int64_t *strides)
{
    int64_t in_memory[POOLC_MAX_RANK + 2], step = 1;
    for (int i = tensor_shape(problem, &(struct tensor){.pooled = pooled}, batch, in_memory) - 1; i >= 0;
         i--) {
        shape[listed_at(problem, i)] = in_memory[i];
        strides[listed_at(problem, i)] = step;
        step *= in_memory[i];
    }
}

static PyObject *bind_tensor(PyObject *object, PyObject *arguments)
{
    const struct kernel_object *self = (struct kernel_object *)object;
    int axes = self->problem.rank + 2;
    int64_t shape[POOLC_MAX_RANK + 2] = {0}, strides[POOLC_MAX_RANK + 2], dense[POOLC_MAX_RANK + 2],
                                   input[POOLC_MAX_RANK + 2];
    PyObject *given_shape, *given_strides;
    if (!PyArg_UnpackTuple(arguments, "bind_tensor", 2, 2, &given_shape, &given_strides) ||
        !read_shape(given_shape, axes, shape) || !read_shape(given_strides, axes, strides))
        return NULL;
    for (int i = 0; i < axes; i++)
        input[i] = shape[listed_at(&self->problem, i)];
    struct problem fixed;
    struct poolc_error error;
    if (problem_bind(&self->problem, input, &fixed, &error) != POOLC_OK)
        Py_RETURN_NONE;
    list_dense(&fixed, false, shape[0], shape, dense);
    if (memcmp(strides, dense, axes * sizeof *dense) != 0)
        Py_RETURN_NONE;
    list_dense(&fixed, true, shape[0], shape, dense);
    return Py_BuildValue("NNN", new_kernel(Py_TYPE(object), self->kernel, &fixed, true),
                         shape_tuple(shape, axes), shape_tuple(dense, axes));
}

static PyObject *tensors_of(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    return describe_tensors(&((struct kernel_object *)object)->problem);
}

static enum poolc_status launch(const struct kernel_object *self, int64_t batch, void *const *tensors,
                                const struct poolc_run_options *options, struct poolc_error *error)
{
    const void *const *inputs = (const void *const *)tensors;
    void *const *outputs = tensors + self->signature.inputs;
    if (!self->is_bound)
        return poolc_run(self->kernel, batch, inputs, outputs, options, error);
    int64_t input[POOLC_MAX_RANK + 2];
    input_shape(&self->problem, batch, input);
    return poolc_run_sized(self->kernel, input, inputs, outputs, options, error);
}

bool run_kernel(const struct kernel_object *self, int64_t batch, void *const *tensors, PyObject *threads,
                void *stream)
{
    long count = PyLong_AsLong(threads);
    if (count < 1 || count > INT32_MAX) {
        if (!PyErr_Occurred())
            PyErr_Format(PyExc_ValueError, "threads is %ld; give a number from 1 to %d", count, INT32_MAX);
        return false;
    }
    struct poolc_run_options options = {
        .struct_size = sizeof options, .threads = (int32_t)count, .stream = stream};
    struct poolc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum poolc_status status = launch(self, batch, tensors, &options, &error);
    PyEval_RestoreThread(thread);
    if (status != POOLC_OK)
        raise_error(&error);
    return status == POOLC_OK;
}

static PyObject *run_addresses(PyObject *object, PyObject *const *arguments, Py_ssize_t count)
{
    enum { BATCH, THREADS, STREAM, ADDRESSES };
    const struct kernel_object *self = (struct kernel_object *)object;
    int tensors = self->signature.inputs + self->signature.outputs;
    if (count != ADDRESSES + tensors)
        return PyErr_Format(PyExc_TypeError, "this kernel takes %d addresses", tensors);

    void *addresses[POOLC_MAX_TENSORS];
    for (int i = 0; i < tensors; i++)
        addresses[i] = PyLong_AsVoidPtr(arguments[ADDRESSES + i]);
    int64_t batch = PyLong_AsLongLong(arguments[BATCH]);
    void *stream = PyLong_AsVoidPtr(arguments[STREAM]);
    if (PyErr_Occurred() || !run_kernel(self, batch, addresses, arguments[THREADS], stream))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"bind", bind_shape, METH_O, NULL},
    {"bind_tensor", bind_tensor, METH_VARARGS, NULL},
    {"tensors", tensors_of, METH_NOARGS, NULL},
    {"run_addresses", (PyCFunction)(void (*)(void))run_addresses, METH_FASTCALL, NULL},
    {"run_arrays", (PyCFunction)(void (*)(void))run_arrays, METH_FASTCALL, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, find_kernel}, {Py_tp_methods, methods}, {0}};

PyType_Spec kernel_type_spec = {.name = "poolc._core.Kernel",
                                .basicsize = sizeof(struct kernel_object),
                                .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
                                .slots = slots};
