/* poolc._core: the runtime and the spec reader, for the package around it. _core.pyi describes it. */
#include "python/extension/extension.h"

#include "files/spec_file.h"
#include "files/spec_keys.h"
#include "runtime/os/cache_advice.h"
#include "runtime/runtime.h"

struct module_state {
    struct poolc_runtime *runtime; /* never closed: a daemon thread may be inside a kernel at exit */
    bool warned_of_cache;
};

PyObject *raise_error(const struct poolc_error *error)
{
    bool callers_fault = error->status == POOLC_REFUSED || error->status == POOLC_BAD_ARGUMENT;
    PyObject *type = error->status == POOLC_NO_MEMORY ? PyExc_MemoryError : PyExc_RuntimeError;
    return PyErr_Format(callers_fault ? PyExc_ValueError : type, "%s", error->message);
}

bool read_spec(PyObject *text, struct poolc_spec *spec, struct problem *problem)
{
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes)
        return false;
    struct poolc_error error;
    int64_t batch;
    json_t *object = json_parse_text("the spec", bytes, size, &error);
    bool valid =
        object && spec_from_json(object, spec, &batch, &error) &&
        problem_from_spec(spec, problem, &error) == POOLC_OK &&
        (batch == POOLC_OPEN || problem->open || problem_check_batch(problem, batch, &error) == POOLC_OK);
    json_decref(object);
    if (!valid)
        raise_error(&error);
    return valid;
}

static struct poolc_runtime *open_runtime(struct module_state *state)
{
    struct poolc_error error;
    if (!state->runtime)
        state->runtime = poolc_open(NULL, &error);
    if (!state->runtime)
        raise_error(&error);
    return state->runtime;
}

struct poolc_runtime *runtime_of(PyTypeObject *type)
{
    return open_runtime(PyType_GetModuleState(type));
}

bool warn_of_unusable_cache(PyTypeObject *type)
{
    struct module_state *state = PyType_GetModuleState(type);
    char advice[CACHE_ADVICE_SIZE];
    if (state->warned_of_cache || !cache_advice(state->runtime, advice))
        return true;
    state->warned_of_cache = true;
    return PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "poolc's cache is not used: %s", advice) == 0;
}

PyObject *shape_tuple(const int64_t *shape, int axes)
{
    PyObject *tuple = PyTuple_New(axes);
    for (int i = 0; tuple && i < axes; i++) {
        PyObject *size = shape[i] == POOLC_OPEN ? Py_NewRef(Py_None) : PyLong_FromLongLong(shape[i]);
        if (size)
            PyTuple_SET_ITEM(tuple, i, size);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *describe_each(const struct problem *problem, const struct tensor *tensors, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        int64_t shape[POOLC_MAX_RANK + 2];
        int axes = tensor_shape(problem, &tensors[i], 1, shape);
        PyObject *entry = Py_BuildValue("ssN", tensors[i].name, dtype_name(tensors[i].dtype),
                                        shape_tuple(shape + 1, axes - 1));
        if (entry)
            PyTuple_SET_ITEM(tuple, i, entry);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *describe_tensors(const struct problem *problem)
{
    struct signature signature = problem_signature(problem);
    return Py_BuildValue("NN", describe_each(problem, signature.tensors, signature.inputs),
                         describe_each(problem, signature.tensors + signature.inputs, signature.outputs));
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *text)
{
    struct poolc_spec spec;
    struct problem problem;
    if (!read_spec(text, &spec, &problem))
        return NULL;
    char key[POOLC_KEY_SIZE];
    problem_key(&problem, key);
    return Py_BuildValue("sN", key, describe_tensors(&problem));
}

static PyObject *is_usable_name(PyObject *Py_UNUSED(module), PyObject *name)
{
    const char *text;
    return PyArg_Parse(name, "s", &text) ? PyBool_FromLong(!name_fault(text)) : NULL;
}

static PyObject *counters(PyObject *module, PyObject *Py_UNUSED(arguments))
{
    struct poolc_runtime *runtime = open_runtime(PyModule_GetState(module));
    if (!runtime)
        return NULL;
    return Py_BuildValue("{sL sL sL sL sL}", "kernels", (long long)poolc_count(runtime, POOLC_KERNELS),
                         "cache_hits", (long long)poolc_count(runtime, POOLC_CACHE_HITS), "cache_misses",
                         (long long)poolc_count(runtime, POOLC_CACHE_MISSES), "compiles",
                         (long long)poolc_count(runtime, POOLC_COMPILES), "cache_write_faults",
                         (long long)poolc_count(runtime, POOLC_CACHE_WRITE_FAULTS));
}

static PyObject *check_generator(PyObject *module, PyObject *Py_UNUSED(arguments))
{
    struct poolc_runtime *runtime = open_runtime(PyModule_GetState(module));
    if (!runtime)
        return NULL;
    struct poolc_error error;
    if (!runtime_generator_symbol(runtime, "poolc_generate", &error))
        return raise_error(&error);
    Py_RETURN_NONE;
}

static int fill_module(PyObject *module)
{
    if (!import_numpy() || PyModule_AddStringConstant(module, "version", poolc_version()) < 0)
        return -1;
    PyObject *type = PyType_FromModuleAndSpec(module, &kernel_type_spec, NULL);
    int status = PyModule_AddObjectRef(module, "Kernel", type);
    Py_XDECREF(type);
    return status;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyMethodDef functions[] = {
        {"as_array", as_array, METH_O, NULL},
        {"check_generator", check_generator, METH_NOARGS, NULL},
        {"counters", counters, METH_NOARGS, "Counts the kernels that this process has loaded and compiled."},
        {"describe", describe, METH_O, NULL},
        {"is_usable_name", is_usable_name, METH_O, NULL},
        {0},
    };
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "poolc._core",
                                     .m_size = sizeof(struct module_state), .m_methods = functions,
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
