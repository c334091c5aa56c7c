/* A peer that is written in Python: the module PEER_MODULE of the package in scripted/. It runs in this
 * process, on the same buffers as all others. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "bench/peers/peer.h"

#include <dlfcn.h>

typedef void native_function(void *x, void *y);

struct plan {
    const struct layer *layer;
    PyObject *object;        /* a Plan of layer.py */
    PyObject *run;           /* called unless there is a native function */
    native_function *native; /* may be NULL */
};

static PyObject *module;
static char mode_names[MOST_MODES][48];

/* An exception is a fault of the benchmark, which must not pass for a layer that the peer cannot compute. */
static PyObject *checked(PyObject *result)
{
    if (result)
        return result;
    PyErr_Print();
    exit(EXIT_FAILURE);
}

/* Extension modules expect Python's symbols to be global, and a peer is loaded locally. */
static void start_python(void)
{
    dlopen(PYTHON_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.install_signal_handlers = false;
    PyConfig_SetBytesString(&config, &config.executable, PYTHON_PROGRAM);
    PyStatus status = Py_InitializeFromConfig(&config);
    if (PyStatus_Exception(status))
        Py_ExitStatusException(status);
    PyConfig_Clear(&config);
}

static const char *version(void)
{
    if (!Py_IsInitialized())
        start_python();
    module = checked(PyImport_ImportModule("peers.scripted." PEER_MODULE));
    return PyUnicode_AsUTF8(checked(PyObject_GetAttrString(module, "VERSION")));
}

static PyObject *describe_axis(const struct layer *layer, int i)
{
    return Py_BuildValue("(LLLLLLL)", layer->size[i], layer->out[i], layer->kernel[i], layer->stride[i],
                         layer->dilation[i], layer->before[i], layer->after[i]);
}

static PyObject *list_plans(const struct layer *layer)
{
    PyObject *layers = checked(PyImport_ImportModule("peers.scripted.layer"));
    return checked(PyObject_CallMethod(
        layers, "list_plans", "OiiiiiLL(NNN)NN", module, layer->op == POOLC_MAX, layer->dtype,
        layer->backward, layer->channels_last, layer->include_pad, layer->batch, layer->channels,
        describe_axis(layer, DEPTH), describe_axis(layer, HEIGHT), describe_axis(layer, WIDTH),
        PyLong_FromVoidPtr(layer->x), PyLong_FromVoidPtr(layer->y)));
}

/* The modes differ from layer to layer, and are asked for in order. */
static void *prepare(const struct layer *layer, int mode)
{
    static PyObject *plans;
    if (layer->adaptive || layer->threads > 1)
        return NULL;
    if (mode == 0)
        Py_XSETREF(plans, list_plans(layer));
    struct plan *plan = mode < PyList_Size(plans) ? malloc(sizeof *plan) : NULL;
    if (!plan)
        return NULL;
    PyObject *object = Py_NewRef(PyList_GetItem(plans, mode)), *run, *collect;
    const char *name;
    checked(PyArg_ParseTuple(object, "sOO", &name, &run, &collect) ? object : NULL);
    snprintf(mode_names[mode], sizeof *mode_names, "%s", name);
    *plan = (struct plan){layer, object, run, PyLong_Check(run) ? PyLong_AsVoidPtr(run) : NULL};
    return plan;
}

static void run(void *context)
{
    const struct plan *plan = context;
    if (plan->native)
        plan->native(plan->layer->x, plan->layer->y);
    else
        Py_DECREF(checked(PyObject_CallNoArgs(plan->run)));
}

static void collect(void *context)
{
    Py_DECREF(checked(PyObject_CallMethod(((struct plan *)context)->object, "collect", NULL)));
}

static void release(void *context)
{
    Py_DECREF(((struct plan *)context)->object);
    free(context);
}

#define FOUR_NAMES(first)                                                                                    \
    mode_names[first], mode_names[(first) + 1], mode_names[(first) + 2], mode_names[(first) + 3]

const struct peer module_peer = {
    .name = PEER_NAME,
    .version = version,
    .compiler = PEER_IS_COMPILER,
    .modes = {FOUR_NAMES(0), FOUR_NAMES(4), FOUR_NAMES(8), FOUR_NAMES(12)},
    .prepare = prepare,
    .run = run,
    .collect = collect,
    .release = release,
};
