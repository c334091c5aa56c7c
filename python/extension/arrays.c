/* Runs a kernel on NumPy arrays, after checking all that its memory safety rests on. */
#include "python/extension/extension.h"

#include <assert.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

enum { MAX_AXES = POOLC_MAX_RANK + 2 };

static int numpy_types[DTYPE_COUNT]; /* by dtype */

/* One of the kernel's tensors: how it must lie in memory, and the array that holds it. */
struct operand {
    const struct tensor *tensor;
    bool is_slice;
    int axes;
    int64_t shape[MAX_AXES];
    PyArrayObject *array;
};

struct call {
    const struct kernel_object *kernel;
    int64_t batch;
    struct operand operands[POOLC_MAX_TENSORS];
};

#define fail(...) (PyErr_Format(__VA_ARGS__), false)

bool import_numpy(void)
{
    if (PyArray_ImportNumPyAPI() != 0)
        return false;
    for (int i = 0; i < DTYPE_COUNT; i++) {
        PyObject *code = PyUnicode_FromString(dtypes[i].numpy_code);
        PyArray_Descr *type = NULL;
        bool known = code && PyArray_DescrConverter(code, &type);
        Py_XDECREF(code);
        if (!known)
            return false;
        numpy_types[i] = type->type_num;
        Py_DECREF(type);
    }
    return true;
}

/* Even a subclass of NumPy's array may mean more than its memory holds, as a masked array does. */
PyObject *as_array(PyObject *Py_UNUSED(module), PyObject *object)
{
    if (PyArray_CheckExact(object))
        return Py_NewRef(object);
    static PyObject *view; /* Kept, since finding it costs as much as a small kernel. */
    if (!view) {
        PyObject *views = PyImport_ImportModule("poolc._views");
        view = views ? PyObject_GetAttrString(views, "view") : NULL;
        Py_XDECREF(views);
    }
    return view ? PyObject_CallOneArg(view, object) : NULL;
}

/* NumPy has no bf16 of its own: it comes as its bits, or as the type that ml_dtypes adds. */
static bool holds(PyArrayObject *array, enum poolc_dtype dtype)
{
    if (PyArray_TYPE(array) == numpy_types[dtype] ||
        PyArray_EquivTypenums(PyArray_TYPE(array), numpy_types[dtype]))
        return true;
    return dtype == POOLC_BF16 && strcmp(PyArray_DESCR(array)->typeobj->tp_name, "ml_dtypes.bfloat16") == 0;
}

/* Truth values are pooled as bytes, by a kernel that makes no other value of them. */
static bool is_bool(const struct call *call, const struct operand *operand)
{
    const struct problem *problem = &call->kernel->problem;
    return PyArray_TYPE(call->operands[0].array) == NPY_BOOL && problem->dtype == POOLC_U8 &&
           op_has_winner(problem->op) && problem->clamp_low <= 1 &&
           strcmp(operand->tensor->name, "indices") != 0;
}

static bool check_type_and_shape(const struct call *call, const struct operand *operand)
{
    PyArrayObject *array = operand->array;
    if (!holds(array, operand->tensor->dtype) && !(PyArray_TYPE(array) == NPY_BOOL && is_bool(call, operand)))
        return fail(PyExc_ValueError, "%s has the dtype %S, where the spec needs %s", operand->tensor->name,
                    PyArray_DESCR(array), dtype_name(operand->tensor->dtype));

    bool equal = PyArray_NDIM(array) == operand->axes;
    for (int i = 0; equal && i < operand->axes; i++)
        equal = PyArray_DIM(array, i) == operand->shape[i];
    if (equal)
        return true;
    PyObject *found = PyArray_IntTupleFromIntp(PyArray_NDIM(array), PyArray_DIMS(array));
    PyObject *wanted = shape_tuple(operand->shape, operand->axes);
    if (found && wanted)
        PyErr_Format(PyExc_ValueError, "%s has the shape %S, where the spec needs %S", operand->tensor->name,
                     found, wanted);
    Py_XDECREF(found);
    Py_XDECREF(wanted);
    return false;
}

static bool lies_as_needed(const struct call *call, const struct operand *operand)
{
    int channel_axis = call->kernel->problem.layout == POOLC_CHANNELS_FIRST ? 1 : operand->axes - 1;
    int64_t stride = dtype_size(operand->tensor->dtype);
    for (int i = operand->axes - 1; i >= 0 && call->batch > 0; i--) {
        if (operand->shape[i] > 1 && PyArray_STRIDE(operand->array, i) != stride)
            return false;
        stride *= i == channel_axis ? operand->tensor->buffer_channels : operand->shape[i];
    }
    return PyArray_ISBEHAVED_RO(operand->array);
}

static bool refuse_strides(const struct operand *operand)
{
    const char *name = operand->tensor->name;
    if (operand->is_slice)
        return fail(PyExc_ValueError,
                    "\"%s_channels\" needs %s to be a slice of a C-contiguous array of %lld channels", name,
                    name, (long long)operand->tensor->buffer_channels);
    return fail(PyExc_ValueError, "out for %s must be C-contiguous, aligned and in native byte order", name);
}

static bool view_as_array(struct operand *operand, PyObject *object)
{
    operand->array = (PyArrayObject *)as_array(NULL, object);
    return operand->array != NULL;
}

/* The result is a new reference, since NumPy's constructors take one over. */
static PyArray_Descr *native_type(PyArrayObject *array)
{
    return PyArray_DescrFromType(PyArray_TYPE(array));
}

static bool check_input(const struct call *call, struct operand *operand)
{
    if (!check_type_and_shape(call, operand))
        return false;
    if (lies_as_needed(call, operand))
        return true;
    if (operand->is_slice)
        return refuse_strides(operand);
    PyObject *copy = PyArray_FromArray(operand->array, native_type(operand->array), NPY_ARRAY_CARRAY_RO);
    Py_SETREF(operand->array, (PyArrayObject *)copy);
    return copy != NULL;
}

static bool make_output(const struct call *call, struct operand *operand)
{
    if (operand->is_slice)
        return fail(PyExc_ValueError, "\"y_channels\" needs out, the slice to write to");
    npy_intp shape[MAX_AXES];
    for (int i = 0; i < operand->axes; i++)
        shape[i] = operand->shape[i];
    enum poolc_dtype dtype = operand->tensor->dtype;
    PyArray_Descr *type = dtype == POOLC_BF16 || is_bool(call, operand)
                              ? native_type(call->operands[0].array)
                              : PyArray_DescrFromType(numpy_types[dtype]);
    operand->array = (PyArrayObject *)PyArray_Empty(operand->axes, shape, type, false);
    return operand->array != NULL;
}

/* Slices of one buffer interleave, so where their spans meet NumPy compares their elements. */
static bool check_apart(const struct call *call, const struct operand *output, const struct operand *other)
{
    const struct problem *problem = &call->kernel->problem;
    uintptr_t start = (uintptr_t)PyArray_DATA(output->array),
              other_start = (uintptr_t)PyArray_DATA(other->array);
    if (start + tensor_bytes(problem, output->tensor, call->batch) <= other_start ||
        other_start + tensor_bytes(problem, other->tensor, call->batch) <= start)
        return true;
    PyObject *numpy = PyImport_ImportModule("numpy");
    PyObject *shared =
        numpy ? PyObject_CallMethod(numpy, "shares_memory", "OO", output->array, other->array) : NULL;
    bool apart = shared == Py_False;
    if (shared && !apart)
        PyErr_Format(PyExc_ValueError, "out for %s overlaps %s", output->tensor->name, other->tensor->name);
    Py_XDECREF(shared);
    Py_XDECREF(numpy);
    return apart;
}

static bool take_output(const struct call *call, struct operand *operand, PyObject *object)
{
    if (!view_as_array(operand, object) || !check_type_and_shape(call, operand))
        return false;
    if (!PyArray_ISWRITEABLE(operand->array))
        return fail(PyExc_ValueError, "out for %s is read-only", operand->tensor->name);
    if (!lies_as_needed(call, operand))
        return refuse_strides(operand);
    for (const struct operand *other = call->operands; other < operand; other++)
        if (!check_apart(call, operand, other))
            return false;
    return true;
}

static void expect_shapes(struct call *call)
{
    const struct problem *problem = &call->kernel->problem;
    const struct signature *signature = &call->kernel->signature;
    assert(signature->inputs + signature->outputs > 0);
    PyArrayObject *first = call->operands[0].array;
    call->batch = PyArray_NDIM(first) == problem->rank + 2 ? PyArray_DIM(first, 0) : 1;
    for (int i = 0; i < signature->inputs + signature->outputs; i++) {
        struct operand *operand = &call->operands[i];
        operand->tensor = &signature->tensors[i];
        operand->is_slice = operand->tensor->buffer_channels > problem->channels;
        operand->axes = tensor_shape(problem, operand->tensor, call->batch, operand->shape);
    }
}

static bool gather_operands(struct call *call, PyObject *const *inputs, PyObject *out)
{
    const struct signature *signature = &call->kernel->signature;
    struct operand *first = &call->operands[0], *second = &call->operands[1];
    if (!view_as_array(first, inputs[0]))
        return false;
    expect_shapes(call);
    if (!check_input(call, first))
        return false;
    if (signature->inputs == 2 && !(view_as_array(second, inputs[1]) && check_input(call, second)))
        return false;

    bool listed = PyTuple_Check(out);
    if (out != Py_None && (listed ? PyTuple_GET_SIZE(out) : 1) != signature->outputs)
        return fail(PyExc_TypeError, "out must be %s",
                    signature->outputs == 1 ? "one array" : "a tuple (y, indices)");
    for (int i = 0; i < signature->outputs; i++) {
        struct operand *operand = &call->operands[signature->inputs + i];
        PyObject *given = listed ? PyTuple_GET_ITEM(out, i) : out;
        if (!(out == Py_None ? make_output(call, operand) : take_output(call, operand, given)))
            return false;
    }
    return true;
}

static PyObject *run_call(const struct call *call, PyObject *out, PyObject *threads)
{
    const struct signature *signature = &call->kernel->signature;
    void *addresses[POOLC_MAX_TENSORS] = {0};
    for (int i = 0; i < POOLC_MAX_TENSORS && call->operands[i].array; i++)
        addresses[i] = PyArray_DATA(call->operands[i].array);
    if (!run_kernel(call->kernel, call->batch, addresses, threads, NULL))
        return NULL;
    if (out != Py_None)
        return Py_NewRef(out);
    const struct operand *outputs = &call->operands[signature->inputs];
    return signature->outputs == 1 ? Py_NewRef(outputs[0].array)
                                   : PyTuple_Pack(2, outputs[0].array, outputs[1].array);
}

PyObject *run_arrays(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    enum { OUT, THREADS, INPUTS };
    struct call call = {.kernel = (struct kernel_object *)self};
    int inputs = call.kernel->signature.inputs;
    if (call.kernel->problem.open)
        return PyErr_Format(PyExc_ValueError, "an open kernel must first be bound to a shape");
    if (count != INPUTS + inputs)
        return PyErr_Format(PyExc_TypeError, "this kernel takes %s, not %zd",
                            inputs == 1 ? "1 array" : "2 arrays", count - INPUTS);
    bool ready = gather_operands(&call, arguments + INPUTS, arguments[OUT]);
    PyObject *result = ready ? run_call(&call, arguments[OUT], arguments[THREADS]) : NULL;
    for (int i = 0; i < POOLC_MAX_TENSORS; i++)
        Py_XDECREF(call.operands[i].array);
    return result;
}
